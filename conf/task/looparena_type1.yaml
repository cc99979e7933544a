# LoopArena's contract-selection questions, from your own copy.
_target_: tidegauge.tasks.looparena.LoopArenaQuestions
horizon: 1
path: ??? # questions.jsonl, or a folder of such files
