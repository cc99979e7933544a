# A baseline that draws among the actions that will not be refused.
_target_: tidegauge.controllers.baselines.RandomController
safe: true
