"""Diagnosis: what holds a run back, and what to try next. docs/guides/diagnosis.md lists the rules."""
