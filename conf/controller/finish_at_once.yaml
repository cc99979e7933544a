_target_: tidegauge.controllers.scripted.Always
action: finish
