"""The part of recording, varying, replaying and comparing that runs inside the sandbox."""
