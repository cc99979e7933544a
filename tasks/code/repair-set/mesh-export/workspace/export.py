from points import PointPool
from polygons import centroid, signed_area


def export(rooms):
    """The plan's distinct points, and each room's corner numbers, area and centre."""
    pool = PointPool()
    faces = {}
    for name, outline in rooms.items():
        numbers = [pool.add(x, y) for x, y in outline]
        corners = [pool.points[number] for number in numbers]
        faces[name] = {"corners": numbers, "centre": centroid(corners), "area": abs(signed_area(corners))}
    return {"points": pool.points, "faces": faces}
