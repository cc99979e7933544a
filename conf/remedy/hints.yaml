# The oracle's advice, standing in for a person.
hints:
  _target_: tidegauge.controllers.remedies.Hints
  rate: 0.2 # the share of turns with a hint
