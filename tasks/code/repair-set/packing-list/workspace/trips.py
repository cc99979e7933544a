from kits import kit


class Trip:
    def __init__(self, style):
        self.items = kit(style)
        self.packed = set()

    def add(self, item):
        if item not in self.items:
            self.items.append(item)

    def pack(self, item):
        self.packed.add(item)

    def remaining(self):
        """What is still to pack, in the order of the list."""
        return [item for item in self.items if item not in self.packed]
