# You play, in the terminal.
_target_: tidegauge.controllers.human.Human
