"""Agents that run in a process of their own, and reach the model through our gateway."""
