# FrozenLake under TIDE's protocol.
_target_: tidegauge.tasks.frozenlake.task_set.FrozenLake
horizon: 30
count: 100 # how many lakes to draw
seed: 0 # makes the lakes
min_size: 6 # the shortest side
max_size: 15 # the longest side, up to 64
holes: 0.2 # each cell's chance of being a hole, up to 0.6
max_moves: 29 # no lake's shortest route is longer
observation: grid # or words, a strong hint: it names the safe moves and the goal's direction
path: null # your own maps in place of drawn ones: lines of {"id": "m1", "map": ["SFF", "FHF", "FFG"]}

slippery: false # true: two moves in three slip sideways, as in gymnasium
fog: null # N: only the cells within N rows and columns are seen, the goal included
holes_move_every: null # N: the holes move after every N actions
