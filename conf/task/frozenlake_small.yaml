# The default: `frozenlake` in words, sized for small models on a CPU.
_target_: tidegauge.tasks.frozenlake.task_set.FrozenLake
horizon: 10
count: 24
seed: 0
min_size: 4
max_size: 4
holes: 0.2
max_moves: 9
observation: words
path: null

slippery: false
fog: null
holes_move_every: null
