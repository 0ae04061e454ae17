"""Talks to language models. `model.py` chooses one, and `chat.py` runs a conversation with tools."""
