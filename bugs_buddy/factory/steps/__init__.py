"""The steps that pipeline.py takes a candidate bug through: hidden checks, difficulty, report and proof."""
