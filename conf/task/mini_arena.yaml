# Two one-line tasks, for the tutorial.
defaults: [code_repair, _self_]

_target_: tidegauge.tasks.code.task_sets.MiniArena
horizon: 8
termination: auto
