# The default: every past turn.
_target_: tidegauge.controllers.memory.FullMemory
