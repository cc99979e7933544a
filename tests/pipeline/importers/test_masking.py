from pathlib import Path

from tests.controllers.models.test_secret_patterns import KEY, RANDOM
from tests.logs import traj, write


def test_no_file_that_is_written_holds_a_key_and_they_are_counted(analyze):
    traj("run/a.traj", f"export A={KEY}", f"curl -H 'x-api-key: {RANDOM}0'")
    write(
        "run/a/report.json", {"resolved": False, "tests_status": {"FAIL_TO_PASS": {"failure": [f"t[{KEY}]"]}}}
    )
    result = analyze("run")
    assert "masked 2 texts" in result.said and RANDOM not in result.said
    assert not [
        path for path in Path("out").rglob("*") if path.is_file() and RANDOM.encode() in path.read_bytes()
    ]
