# Lists the refused actions, unreadable replies and failing test runs so far.
failure_summary:
  _target_: tidegauge.controllers.remedies.FailureSummary
  like_failures: 3 # after so many, another approach is demanded
  most_identical: 3 # an action is withheld once it was taken so often in one state
  most_listed: 8 # the most failures that are listed
