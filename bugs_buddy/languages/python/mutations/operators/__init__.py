"""The mutation operators, one file for each topic. `base.py` shows how to add one."""
