# The model's own summary, and the turns since.
_target_: tidegauge.controllers.memory.managed.SummaryMemory
every: 5 # the turns between summaries
prompt: summary # the template that asks for one
