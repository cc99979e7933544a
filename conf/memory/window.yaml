# The latest turns.
_target_: tidegauge.controllers.memory.plain.WindowMemory
window: 5 # how many past turns are shown
