# Shows the oracle's next action, standing in for a person.
hints:
  _target_: tidegauge.controllers.remedies.Hints
  rate: 0.2 # the share of turns with a hint
