_target_: parts.agent
