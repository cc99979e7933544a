instruction: >-
  test_takings_for_ten_sales failed in the last build, with takings lower than it expected. The fair
  opens on Saturday, so please look into it and leave the desk in working order. Do not change the
  ticket price.
kind: flaky
