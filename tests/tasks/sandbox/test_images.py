"""Which images a Dockerfile names, and which of them are on this machine."""

import asyncio
import os
import shutil
import uuid
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.containers import IMAGE, podman, require_podman
from tidegauge.tasks.common.errors import UserError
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


@pytest.fixture
def fail(tmp_path, monkeypatch):
    """Has a command of podman's fail so many times, with this error, before it works."""
    require_podman()

    def arrange(command, times, error):
        (tmp_path / "podman").write_text(
            f"#!/bin/sh\nif [ $1 = {command} ] && echo >> $0.calls && [ $(wc -l < $0.calls) -le {times} ]\n"
            f"then echo 'Error: {error}' >&2; exit 125; fi\nexec {shutil.which('podman')} \"$@\"\n"
        )
        (tmp_path / "podman").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return arrange


@pytest.mark.parametrize("causes", [1, 4])
def test_a_listing_that_a_removal_overtook_is_made_again(fail, causes):
    """With several causes, the error is longer than what we keep of it."""
    cause = 'reading image "{0}": locating image with ID "{0}": image not known'.format("c4" * 32)
    fail("images", 3, ": ".join([cause] * causes))
    assert [*Engine("podman").ids([IMAGE]).values()] == podman("image", "inspect", "--format={{.Id}}", IMAGE)


def test_a_listing_that_fails_does_not_mean_that_there_are_no_images(fail):
    fail("images", 1, "database is locked")
    with pytest.raises(UserError, match=r"`podman images` fails.*database is locked"):
        Engine("podman").ids([IMAGE])


def test_an_inspection_that_fails_does_not_mean_that_the_image_is_absent(fail):
    assert Engine("podman").ids([f"{IMAGE}@sha256:{'c4' * 32}", f"{IMAGE}@nonsense"]) == {}
    fail("image", 1, "database is locked")
    with pytest.raises(UserError, match=r"inspect tidegauge-test` fails.*database is locked"):
        Engine("podman").ids(["tidegauge-test"])


@pytest.mark.slow
def test_a_build_that_a_removal_overtook_is_made_again(fail, tmp_path):
    fail("build", 2, "checking if cached image exists from a previous build: layer not known")
    (tmp_path / "Dockerfile").write_text(f"FROM {IMAGE}\nENV WORD=built")
    image = asyncio.run(Engine("podman").built(uuid.uuid4().hex, [IMAGE], lambda: nullcontext(tmp_path)))
    podman("rmi", image.id)
    assert image.environment["WORD"] == "built"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("commit", 'committing the finished image: creating image "c4": layer not known'),
        ("image", 'locating item named "manifest" for image with ID "c4": file does not exist'),
    ],
)
def test_a_copy_that_a_removal_overtook_is_made_again(fail, command, error):
    async def environment_of(container):
        async with Engine("podman").copy_of(container) as image:
            return image.environment

    fail(command, 2, error)
    [container] = podman("create", "--env=WORD=copied", IMAGE, "true")
    try:
        assert asyncio.run(environment_of(container))["WORD"] == "copied"
    finally:
        podman("rm", container)
