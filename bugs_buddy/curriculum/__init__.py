"""Picks the tasks and dials that a model is trained on, toward groups of rollouts whose rewards differ.

`sampler.py` is the public class. It draws from the pools of `pools.py`, by the odds that `beliefs.py` learns, and
`state.py` holds everything that it must remember. `self_play.py` pays a writer of bugs toward the same end.
Nothing here runs an episode or knows of a trainer.
"""
