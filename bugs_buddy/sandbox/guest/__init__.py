"""What runs inside the sandbox: the worker, the confinement of its children, and the base class of jobs.

Every `guest/` folder may import only the standard library, pytest, the engines and other `guest/` folders. A worker
loads them under another name, so those imports are relative.
"""
