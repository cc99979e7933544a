COSTS = {".": 1, "S": 1, "E": 1, "~": 5}


class Level:
    """A rectangular map. Cells are (x, y) from the top left; `#` is a wall, and edges do not wrap."""

    def __init__(self, rows):
        self.rows = rows

    def find(self, tile):
        for y, row in enumerate(self.rows):
            if tile in row:
                return row.index(tile), y
        raise ValueError(f"the map has no {tile}")

    def tile(self, cell):
        x, y = cell
        return self.rows[y][x]

    def neighbours(self, cell):
        """The cells that can be entered by one step left, right, up or down."""
        x, y = cell
        for nx, ny in ((x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)):
            inside = 0 <= nx < len(self.rows[0]) and 0 <= ny < len(self.rows)
            if inside and self.tile((nx, ny)) != "#":
                yield nx, ny
