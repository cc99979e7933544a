# Shows what has already failed.
failure_summary:
  _target_: tidegauge.controllers.remedies.FailureSummary
  like_failures: 3 # after so many, another approach is demanded
  most_identical: 3 # an action is withheld once it was taken so often in one state
  most_listed: 8
