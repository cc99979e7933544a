"""Differences between runs: a sweep's findings, `compare` and its gates, and sample sizes."""
