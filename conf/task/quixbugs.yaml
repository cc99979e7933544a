# The 40 bugs of QuixBugs, from your own checkout: task.path=CHECKOUT
defaults: [code_repair, _self_]

_target_: tidegauge.tasks.code.task_sets.QuixBugs
