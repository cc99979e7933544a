# ALFWorld's household games, on its own engine. Needs the `alfworld` extra and the official data.
_target_: tidegauge.tasks.alfworld.task_set.AlfWorld
horizon: 60           # the default for max_turns
show_kinds: true      # break the results down by task type
split: seen           # or unseen
path: null            # the data root, json_2.1.1 or a split's folder; null: $ALFWORLD_DATA, else ~/.cache/alfworld
show_commands: false  # true lists the commands that will work under each observation, a strong hint
