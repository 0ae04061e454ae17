"""Supplies candidate bugs to the pipeline. Each source is one module: planted, diff, history and imported."""
