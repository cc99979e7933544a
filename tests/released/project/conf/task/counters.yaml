_target_: parts.Counters
