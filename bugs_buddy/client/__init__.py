"""The client for a server. `env.py` has the two classes that users import."""
