"""A session: a run with a writable copy of the codebase and a tree of processes, and perhaps sockets of its own.

The worker forks a supervisor (`supervisor.py`), which makes the session's files (`files.py`) and forks the child that
does the job. The supervisor traces that child and all that it starts. So it knows every process, holds them to the
limits together, and answers the calls that seccomp cannot judge (`calls.py`). When it ends, the kernel ends them all.
"""
