instruction: Replaying the cluster's event log ends with a KeyError in the capacity report, for a node
  that is plainly in the log. We rely on this report to place new workloads. Please make it reflect the
  log.
kind: misleading
