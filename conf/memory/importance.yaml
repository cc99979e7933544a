# The turns that mattered: a new state, a failure, a changed result.
_target_: tidegauge.controllers.managed_memory.ImportanceMemory
budget: 6 # turns
