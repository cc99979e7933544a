# Every turn but the stale (seen before the workspace changed), the superseded (the same action was taken
# in that state again) and the earlier tries of an action that mostly fails.
_target_: tidegauge.controllers.memory.managed.ForgettingMemory
