"""Diagnosis: what holds a run back, and what to try next. docs/diagnosis.md lists the rules."""
