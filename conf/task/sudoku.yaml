# Sudoku as in TIDE, but each puzzle has one solution and entries can be corrected.
_target_: tidegauge.tasks.sudoku.task_set.Sudoku
horizon: 20
count: 100 # how many puzzles to draw
seed: 0 # makes the puzzles
size: 9 # 9 or 4
min_blanks: 1 # the fewest empty cells
max_blanks: null # the most: null means 15 (10 at size 4); up to 45 (11 at size 4)
corrections: true # false is the paper's rule: a filled cell cannot be changed
