# The judged `model` directs a fixed `worker`, which has the settings of `llm`.
defaults: [llm, _self_]

_target_: tidegauge.controllers.supervision.Supervisor
assignment_turns: 5 # the longest assignment
supervisor_prompt: supervisor # the template of the supervisor's system message
report_prompt: report # the template of the report that it reads
