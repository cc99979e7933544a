import pytest
from dispatch import assign

RUNNERS = {"big": {"tags": ["linux", "gpu"], "cores": 8}, "small": {"tags": ["linux"], "cores": 2}}
TRAIN = {"preset": "python", "needs": {"tags": ["gpu"]}}
LINT = {"preset": "python"}


def test_training_and_lint():
    assert assign({"train": TRAIN, "lint": LINT}, RUNNERS) == {"train": "big", "lint": "small"}


def test_no_mac_runner():
    with pytest.raises(LookupError):
        assign({"app": {"preset": "xcode"}}, RUNNERS)
