"""Verdicts on differences between runs, for the terminal, the report, `compare` and its gates."""
