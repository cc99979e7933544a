# Only the present observation.
_target_: tidegauge.controllers.memory.plain.NoMemory
