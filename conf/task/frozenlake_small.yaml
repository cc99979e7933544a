# Small lakes told in words, sized for small models on a laptop's CPU. Not comparable with TIDE's scores.
_target_: tidegauge.tasks.frozenlake.task_set.FrozenLake
horizon: 10         # the default for max_turns
count: 24           # how many lakes to draw
seed: 0             # makes the lakes
min_size: 4         # the shortest side
max_size: 4         # the longest side, up to 64
holes: 0.2          # each cell's chance of being a hole, up to 0.6
max_moves: 9        # no lake's shortest route is longer
observation: words  # a strong hint: it names the safe moves and the goal's direction; or grid
path: null          # your own maps in place of drawn ones: lines of {"id": "m1", "map": ["SFF", "FHF", "FFG"]}

slippery: false         # true: two moves in three slip sideways, as in gymnasium
fog: null               # N: only the cells within N rows and columns are seen, the goal included
holes_move_every: null  # N: the holes move after every N actions
