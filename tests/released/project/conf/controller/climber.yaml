_target_: desks.climber
