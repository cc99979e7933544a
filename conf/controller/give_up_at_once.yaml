# A baseline that gives up.
_target_: tidegauge.controllers.scripted.Always
action: give_up This script gives up on every task.
