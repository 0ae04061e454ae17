"""Records what a test or a witness does to the library, as a script. `recorder.py` is the way in."""
