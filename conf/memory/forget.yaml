# The history, less what is stale, contradicted or refuted.
_target_: tidegauge.controllers.managed_memory.ForgettingMemory
