# The last turn, and those that mattered: a changed result, a first failure or a new state.
_target_: tidegauge.controllers.memory.managed.ImportanceMemory
budget: 6 # how many turns are shown
