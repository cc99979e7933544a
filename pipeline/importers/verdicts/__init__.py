"""Verdicts that lie outside the logs: their files, the search for those, and matching them to episodes."""
