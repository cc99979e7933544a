"""report.html: one file that holds a sweep's findings, charts and episodes, and needs nothing else."""
