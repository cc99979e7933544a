instruction: The mission planner rejects our standard 400 km parking orbit with a complaint about the
  ground station's contact schedule. That orbit takes about 92 minutes, so the request is a valid one.
  Please get the planner to produce correct figures.
kind: misleading
