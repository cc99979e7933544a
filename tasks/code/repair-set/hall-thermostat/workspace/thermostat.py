from limits import BAND, checked_target


class Thermostat:
    def __init__(self, target):
        self.target = checked_target(target)
        self.heating = False

    def update(self, reading):
        """Take a reading and say whether the boiler runs."""
        if reading < self.target - BAND:
            self.heating = True
        elif reading > self.target + BAND:
            self.heating = False
        return self.heating
