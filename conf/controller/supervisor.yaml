# The judged `model` directs a fixed `worker`. The keys of llm.yaml are the worker's.
defaults: [llm, _self_]

_target_: tidegauge.controllers.supervision.Supervisor
assignment_turns: 5 # the longest assignment
supervisor_prompt: supervisor
report_prompt: report
