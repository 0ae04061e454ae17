"""The code that runs inside the sandbox. It may import only the standard library, pytest and the search engines.

A warm parent loads this package under another name, so imports between its modules are relative.
"""
