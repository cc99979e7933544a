from hashlib import sha256

from packing import pack, unpack


class Mirror:
    def __init__(self):
        self.blobs = {}

    def put(self, data):
        key = sha256(data).hexdigest()
        self.blobs[key] = pack(data)
        return key

    def get(self, key):
        """The blob, or None if this mirror has no intact copy."""
        data = unpack(self.blobs.get(key, b""))
        return data if key in self.blobs and sha256(data).hexdigest() == key else None
