"""The Classify stage: tells a right patch from one that only fits the inputs at hand."""
