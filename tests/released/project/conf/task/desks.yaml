_target_: desks.Desks
horizon: 4
