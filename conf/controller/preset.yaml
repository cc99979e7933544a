# Patches, tests and finishes. Its `content` is the fix for the task `add` of `mini_arena`.
_target_: tidegauge.controllers.scripted.Preset
path: main.py
content: |
  def add(a, b):
      return a + b
