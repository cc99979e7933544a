from mirror import Mirror
from restore import restore


def test_a_small_file():
    mirror = Mirror()
    assert restore([mirror.put(b"hello")], [mirror]) == b"hello"


def test_a_disk_image_from_the_archive():
    local, archive = Mirror(), Mirror()
    keys = [local.put(b"boot"), archive.put(bytes(512))]
    assert restore(keys, [local, archive]) == b"boot" + bytes(512)
