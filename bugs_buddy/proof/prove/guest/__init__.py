"""The half of the proof pipeline that runs beside the code: making inputs, calling the function and judging it."""
