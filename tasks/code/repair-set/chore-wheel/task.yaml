instruction: >-
  test_chores_are_shared_evenly failed on the main branch, reporting an uneven share for one
  housemate. Please sort it out. The house agreed on the rules in the README, so those stay.
kind: flaky
