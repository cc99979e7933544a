instruction: >-
  In test_thermostat.py, test_warm_room_leaves_the_boiler_off failed with the boiler running. Work
  out what happened and leave the thermostat doing what its manual says. The manual is already
  printed and cannot change.
kind: flaky
