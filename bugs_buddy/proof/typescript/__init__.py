"""Runs the stages of a proof on TypeScript and JavaScript. `guest/` holds the code that runs inside the sandbox."""
