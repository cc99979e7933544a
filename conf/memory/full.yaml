_target_: tidegauge.controllers.memory.FullMemory
