_target_: parts.FirstTurn
