# `code_repair` on two one-line tasks.
defaults: [code_repair, _self_]

_target_: tidegauge.tasks.code.task_sets.MiniArena
horizon: 8
termination: auto
