"""The code that runs inside the sandbox. It may import only the standard library and pytest.

A warm parent loads this package under another name, so imports between its modules are relative.
"""
