# A reflection call after a failure or a loop turn.
reflect:
  _target_: tidegauge.controllers.remedies.Reflect
  most_reflections: 3 # in one episode
  recent: 6 # the turns that it looks back on
  prompt: reflect
