instruction: >-
  The build went red on test_status_from_a_busy_carrier in test_tracking.py. Find out why, and make
  sure that the tracking page behaves as documented. We must stay within the carrier's terms in the
  README.
kind: flaky
