"""What each action did: its effect, the files that it touched, and whether it failed."""

from tidegauge.tasks.record.effects.annotation import annotate, annotated
from tidegauge.tasks.record.effects.tools import tools_given, tools_of

__all__ = ["annotate", "annotated", "tools_given", "tools_of"]
