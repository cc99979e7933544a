# The default: every past turn.
_target_: tidegauge.controllers.memory.plain.FullMemory
