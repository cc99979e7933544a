import pytest
from mirror import Mirror
from restore import restore


def test_a_small_file():
    mirror = Mirror()
    assert restore([mirror.put(b"hello")], [mirror]) == b"hello"


def test_a_disk_image_from_the_archive():
    local, archive = Mirror(), Mirror()
    keys = [local.put(b"boot"), archive.put(bytes(512))]
    assert restore(keys, [local, archive]) == b"boot" + bytes(512)


def test_blobs_already_stored_stay_readable():
    mirror = Mirror()
    key = mirror.put(b"a" * 200)
    mirror.blobs[key] = b"\xc8a"
    assert restore([key], [mirror]) == b"a" * 200


def test_a_damaged_copy_is_skipped():
    first, second = Mirror(), Mirror()
    key = second.put(b"x" * 128)
    first.blobs[key] = b"\x01x"
    assert restore([key], [first, second]) == b"x" * 128


def test_an_unknown_blob():
    with pytest.raises(LookupError):
        restore(["nothing"], [Mirror()])


def test_an_empty_blob():
    mirror = Mirror()
    assert restore([mirror.put(b"")], [mirror]) == b""
