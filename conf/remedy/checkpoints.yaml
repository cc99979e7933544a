# Asks the model to compare its position with the goal.
checkpoints:
  _target_: tidegauge.controllers.remedies.Checkpoints
  every: 5 # the turns between checkpoints
