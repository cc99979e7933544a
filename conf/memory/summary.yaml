# The model condenses its own history.
_target_: tidegauge.controllers.managed_memory.SummaryMemory
every: 5 # turns
prompt: summary
