# BlocksWorld under TIDE's protocol.
_target_: tidegauge.tasks.blocksworld.task_set.BlocksWorld
horizon: 20
count: 100 # how many problems to draw
seed: 0 # makes the problems
min_blocks: 3 # the fewest blocks, from 3
max_blocks: 8 # the most blocks, up to 12
min_level: 1 # a level is the length of the shortest plan
max_level: 10 # up to 18, and up to 2 * max_blocks + 2
path: null # a PDDL problem file or a folder of them, such as PlanBench's, in place of drawn problems
