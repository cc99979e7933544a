_target_: parts.Terse
