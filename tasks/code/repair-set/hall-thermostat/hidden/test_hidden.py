from thermostat import Thermostat


def boiler(readings):
    thermostat = Thermostat(20)
    return [thermostat.update(reading) for reading in readings]


def test_cold_room_is_heated():
    assert boiler([15, 16]) == [True, True]


def test_warm_room_leaves_the_boiler_off():
    assert not any(boiler([20, 19.5, 20.4, 19.6]))


def test_one_low_reading_starts_the_boiler():
    assert boiler([20, 20, 19.45]) == [False, False, True]


def test_boiler_runs_to_the_top_of_the_band():
    assert boiler([19, 20.5, 20.55]) == [True, True, False]
