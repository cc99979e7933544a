"""Which images a Dockerfile names, and which of them are on this machine."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.containers import IMAGE, podman, require_podman
from tidegauge.tasks.sandbox.containers.dockerfile import bases_of
from tidegauge.tasks.sandbox.containers.engine import Engine


@pytest.mark.parametrize(
    ("dockerfile", "bases"),
    [
        ("# FROM no\n  from --platform=linux/amd64 \\\n# why\n  a:1 as B\nFROM b\nFROM scratch", "a:1"),
        ("FROM python AS python\nFROM c\nCOPY --from=python / /\nCOPY --from=0 / /", "python c"),
        (
            'ARG V="3.12" R=r.io\nARG B=${R}/p:$V\nFROM ${B}-slim\nARG V=9\nFROM q:$V',
            "r.io/p:3.12-slim q:3.12",
        ),
        ("ARG V\nARG D=d\nFROM a:${V:-${D}1}\nFROM b${V:+-x}${D:+-y}", "a:d1 b-y"),
        ("ARG T=tool:1\nFROM a\nARG T\nCOPY --chown=0 --from=$T /x /x", "a tool:1"),
        ("FROM a\nRUN --mount=type=bind,from=b:2,target=/m cp --from=no it's", "a b:2"),
        ("FROM a\nRUN python3 <<'EOF'\nfrom os import path\nEOF\nRUN echo $((1 <<n ))\nFROM b", "a b"),
        ("FROM a\nARG B=${unclosed:-" + "$ab" * 40, "a"),
        ("FROM a\nRUN echo \\\n from b", "a"),
    ],
)
def test_the_bases_of_a_dockerfile(dockerfile, bases):
    assert bases_of(dockerfile) == bases.split()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*"\n \\\"'${}=:-#a", "FROM ", "ARG ", "COPY --from=", "<<E", "E", " AS "])))
def test_whatever_follows_it_the_first_base_is_found(pieces):
    assert bases_of("FROM first\n" + "".join(pieces))[0] == "first"


def test_images_are_found_as_the_engine_finds_them():
    require_podman()
    image, digest = podman("image", "inspect", "--format={{.Id}} {{.Digest}}", IMAGE)
    names = [IMAGE, f"{IMAGE}:latest", "tidegauge-test", f"{IMAGE}@{digest}"]
    absent = ["docker.io/library/tidegauge-test", *(f"{IMAGE}:absent-{n}" for n in range(500))]
    assert Engine("podman").ids([*names, *absent]) == dict.fromkeys(names, image)
