"""The parts of `soak.py`: what is played, how it is sent, the servers that are killed, and what they use."""
