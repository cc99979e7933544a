import pytest
from dispatch import assign
from merging import merge

RUNNERS = {"big": {"tags": ["linux", "gpu"], "cores": 8}, "small": {"tags": ["linux"], "cores": 2}}
TRAIN = {"preset": "python", "needs": {"tags": ["gpu"]}}
LINT = {"preset": "python"}


def test_training_and_lint():
    assert assign({"train": TRAIN, "lint": LINT}, RUNNERS) == {"train": "big", "lint": "small"}


def test_no_mac_runner():
    with pytest.raises(LookupError):
        assign({"app": {"preset": "xcode"}}, RUNNERS)


def test_every_tag_is_required():
    with pytest.raises(LookupError):
        assign({"train": TRAIN}, {"small": RUNNERS["small"]})


def test_cores_belong_to_one_job():
    jobs = {"build": {"preset": "python", "needs": {"cores": 8}}, "lint": LINT}
    assert assign(jobs, RUNNERS) == {"build": "big", "lint": "small"}


def test_merging_makes_a_new_mapping():
    base = {"a": {"b": {"c": [1]}}}
    assert merge(base, {"a": {"b": {"c": [2]}}}) == {"a": {"b": {"c": [1, 2]}}}
    assert base == {"a": {"b": {"c": [1]}}}


def test_plain_values_are_replaced():
    assert merge({"a": 1, "b": 2}, {"a": 3}) == {"a": 3, "b": 2}
