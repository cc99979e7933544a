# ALFWorld's household games. See docs/reference/tasks.md#alfworld.
_target_: tidegauge.tasks.alfworld.task_set.AlfWorld
horizon: 60
show_kinds: true
split: seen # seen (140 games) or unseen (134)
path: null # the data root, json_2.1.1 or a split's folder; null: $ALFWORLD_DATA, else ~/.cache/alfworld
show_commands: false # true lists the commands that will work under each observation, a strong hint
