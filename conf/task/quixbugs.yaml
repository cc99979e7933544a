# `code_repair` on the 40 bugs of QuixBugs, with `task.path` as your checkout of jkoppel/QuixBugs.
defaults: [code_repair, _self_]

_target_: tidegauge.tasks.code.task_sets.QuixBugs
