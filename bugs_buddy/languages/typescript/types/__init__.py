"""Reads the types of a function's parameters from its source, so that inputs can be generated for it.

Start at `signatures.py`. `model.py` defines the result, and `reader.py` the state that the other modules share.
"""

from bugs_buddy.languages.typescript.types.signatures import signature_of

__all__ = ["signature_of"]
