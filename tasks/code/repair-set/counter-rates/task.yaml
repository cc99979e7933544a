instruction: The traffic dashboard has been empty since we pointed it at the new exporter. `rates` should
  turn a dump of counter samples into a rate for each series. The exporter itself is out of our hands.
kind: multi_step
