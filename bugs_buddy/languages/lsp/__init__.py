"""Language servers: finding one, talking to it, and what its answers mean."""
