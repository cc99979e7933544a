"""Telling from screenshots whether an agent has come back to a state."""
