# A reference arm for `supervisor`: the worker alone.
defaults: [llm, _self_]

_target_: tidegauge.controllers.supervision.NoControl
