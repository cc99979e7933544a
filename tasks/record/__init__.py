"""The record of an episode, and how messages are read into it: turns, effects, states and loops."""
