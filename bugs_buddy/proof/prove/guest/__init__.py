"""The part of the Prove stage that runs in the sandbox: it makes inputs, calls the function and checks the result."""
