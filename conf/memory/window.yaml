# The latest turns.
_target_: tidegauge.controllers.memory.WindowMemory
window: 5 # how many past turns are shown
