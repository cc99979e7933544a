# A reference arm for `supervisor`: the same instruction at every hand-off.
defaults: [llm, _self_]

_target_: tidegauge.controllers.supervision.FixedControl
assignment_turns: 5 # the turns between hand-offs
instruction: Go on working toward the goal. # what the worker is told
