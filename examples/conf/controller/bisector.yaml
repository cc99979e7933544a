_target_: bisector.bisect
bias: 0.5
