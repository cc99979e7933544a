# After a failure or a loop turn, asks the model what went wrong, and shows its answer from then on.
reflect:
  _target_: tidegauge.controllers.remedies.Reflect
  most_reflections: 3 # in one episode
  recent: 6 # the turns that it looks back on
  prompt: reflect # the template of the question
