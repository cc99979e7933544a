_target_: tidegauge.controllers.baselines.Oracle
