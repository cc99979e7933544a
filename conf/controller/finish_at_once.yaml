# A baseline that does nothing.
_target_: tidegauge.controllers.scripted.Always
action: finish
