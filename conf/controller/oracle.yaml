# A baseline that plays the task set's expert.
_target_: tidegauge.controllers.baselines.Oracle
