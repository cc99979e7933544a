"""Metrics: pure functions of episodes."""
