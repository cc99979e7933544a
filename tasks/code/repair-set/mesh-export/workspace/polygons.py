def _edges(corners):
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        yield x0 + x1, y0 + y1, x0 * y1 - x1 * y0


def signed_area(corners):
    """Positive if the corners run anticlockwise."""
    return sum(cross for _, _, cross in _edges(corners)) / 2


def centroid(corners):
    scale = 6 * signed_area(corners)
    x = sum(xs * cross for xs, _, cross in _edges(corners)) / scale
    y = sum(ys * cross for _, ys, cross in _edges(corners)) / scale
    return x, y
