# Asks the model to check its progress.
checkpoints:
  _target_: tidegauge.controllers.remedies.Checkpoints
  every: 5 # turns
