_target_: parts.Nudge
