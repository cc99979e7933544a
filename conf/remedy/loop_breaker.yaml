# Names a loop, and demands something new.
loop_breaker:
  _target_: tidegauge.controllers.remedies.LoopBreaker
  threshold: 0.1 # the episode's Loop Ratio so far, above which it steps in
  forget: true # hide the turns up to the loop from the memory
