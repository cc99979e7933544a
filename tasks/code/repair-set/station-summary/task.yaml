instruction: The nightly weather summary dies with "mean requires at least one data point" for stations
  that certainly sent readings. It started when we added the quality check. Please get the code to do
  what its docstrings promise, and keep the check.
kind: misleading
