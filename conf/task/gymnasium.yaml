# A Gymnasium environment. See docs/reference/tasks.md#gymnasium.
_target_: tidegauge.tasks.custom.gym.GymTasks
env: ??? # a class, my_module.MyEnv, or a registered id, my_module:MyEnv-v0
kwargs: {} # its arguments, as in +task.kwargs.size=5
count: 100 # each task is one seed for reset()
seed: 0 # makes the tasks
rules: null # null: info["rules"] from reset()
goal: null # null: info["goal"] from reset()
success_return: 1 # the return that counts as success, where info has no "success"
observability: null # full or partial
