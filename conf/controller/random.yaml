# A baseline that draws among the legal actions.
_target_: tidegauge.controllers.baselines.RandomController
