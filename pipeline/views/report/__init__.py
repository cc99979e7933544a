"""report.html: one file that holds a sweep's findings, charts and episodes, and needs nothing else."""

from tidegauge.pipeline.views.report.page import write_report

__all__ = ["write_report"]
