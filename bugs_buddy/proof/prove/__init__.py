"""The Prove stage: works out what a function should do, and finds an input on which it does not."""
