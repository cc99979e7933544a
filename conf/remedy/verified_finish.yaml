# Withholds a finish with no passing test run since the last change, on code tasks and Harbor's.
verified_finish:
  _target_: tidegauge.controllers.remedies.VerifiedFinish
