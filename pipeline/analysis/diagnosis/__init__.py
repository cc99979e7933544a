"""Diagnosis: what holds a run back, and what to try next. docs/reference/metrics.md lists the rules."""
