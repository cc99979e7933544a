import random

from thermostat import Thermostat


def boiler(readings):
    thermostat = Thermostat(20)
    return [thermostat.update(reading) for reading in readings]


def test_cold_room_is_heated():
    assert boiler([15, 16]) == [True, True]


def test_warm_room_leaves_the_boiler_off():
    assert not any(boiler([random.gauss(20, 0.25) for _ in range(22)]))
