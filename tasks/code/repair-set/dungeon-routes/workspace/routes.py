import heapq

from level import COSTS, Level


def route_cost(rows):
    """The least total cost of the tiles entered on the way from S to E, or None if there is no way."""
    level = Level(rows)
    goal = level.find("E")
    frontier = [(0, level.find("S"))]
    done = set()
    while frontier:
        cost, cell = frontier.pop()
        if cell == goal:
            return cost
        if cell in done:
            continue
        done.add(cell)
        for step in level.neighbours(cell):
            heapq.heappush(frontier, (cost + COSTS[level.tile(step)], step))
    return None
