_target_: tidegauge.controllers.memory.NoMemory
