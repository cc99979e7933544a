class PointPool:
    """Numbers a plan's corners, so that rooms share them. Only equal points share a number."""

    def __init__(self):
        self.points = []
        self._numbers = {}

    def add(self, x, y):
        key = f"{x}{y}"
        if key not in self._numbers:
            self._numbers[key] = len(self.points)
            self.points.append((x, y))
        return self._numbers[key]
