_target_: guess.GuessTasks
highest: 100
horizon: 10
