# No finish without a passing test run since the last change. For code tasks.
verified_finish:
  _target_: tidegauge.controllers.remedies.VerifiedFinish
