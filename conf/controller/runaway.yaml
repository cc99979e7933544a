# Rewrites a file unchanged and tests, for ever.
_target_: tidegauge.controllers.scripted.Runaway
