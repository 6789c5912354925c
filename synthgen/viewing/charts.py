"""Small charts as inline SVG. They hold numbers only, never a user's text, so they need no escaping."""

import numpy as np

_BINS = 24  # More would show more detail, in bars that are noisier and harder to point at.
_MAX_INTEGER_RANGE = 2 * _BINS  # Whole numbers that span less than this get one bar each.
# The sizes are in SVG units.
_HISTOGRAM_WIDTH = 200
_HISTOGRAM_HEIGHT = 60
_LABEL_BASELINE = _HISTOGRAM_HEIGHT + 14
_LABEL_BOTTOM = _HISTOGRAM_HEIGHT + 18
_BAR_FILL = 0.9  # The share of a bin's width that its bar covers.
_MAP_RADIUS = 200
_MAP_MARGIN = 1.05  # It keeps the farthest point off the map's border.
_MIN_MAP_RANGE = 0.1  # Metres. A map with no points, or only near ones, still needs a scale.


def histogram(values: np.ndarray) -> str:
    """Return the SVG of a histogram of (n,) values, with the smallest and the largest written below it."""
    low, high = values.min(), values.max()
    are_integers = (values == np.round(values)).all()
    if are_integers and high - low < _MAX_INTEGER_RANGE:
        counts, _ = np.histogram(values, np.arange(low - 0.5, high + 1))
    else:
        counts, _ = np.histogram(values, _BINS)

    bin_width = _HISTOGRAM_WIDTH / len(counts)
    heights = _HISTOGRAM_HEIGHT * counts / counts.max()
    bars = ""
    for index, (height, count) in enumerate(zip(heights, counts, strict=True)):
        position = f'x="{index * bin_width:.1f}" y="{_HISTOGRAM_HEIGHT - height:.1f}"'
        size = f'width="{_BAR_FILL * bin_width:.1f}" height="{height:.1f}"'
        bars += f"<rect {position} {size}><title>{count}</title></rect>"
    low_label = f'<text y="{_LABEL_BASELINE}">{low:.4g}</text>'
    high_label = f'<text x="{_HISTOGRAM_WIDTH}" y="{_LABEL_BASELINE}" text-anchor="end">{high:.4g}</text>'
    view_box = f"0 0 {_HISTOGRAM_WIDTH} {_LABEL_BOTTOM}"
    return f'<svg class="histogram" viewBox="{view_box}" role="img">{bars}{low_label}{high_label}</svg>'


def top_view(layers: list[np.ndarray]) -> str:
    """Return the SVG of a map around the base, with x to the right and y up.

    Each layer is (n, 2) points in metres, and has its own colour.
    """
    extents = [np.abs(points).max() for points in layers if len(points)]
    range_m = _MAP_MARGIN * max([*extents, _MIN_MAP_RANGE])
    radius = _MAP_RADIUS
    dots = ""
    for index, points in enumerate(layers):
        # A line of no length with round caps is drawn as a dot.
        path = "".join(f"M{x:.1f} {-y:.1f}h0" for x, y in points * radius / range_m)
        dots += f'<path class="dots layer{index}" d="{path}"/>'
    axes = f'<path class="axes" d="M-{radius} 0H{radius}M0 -{radius}V{radius}"/>'
    x_label = f'<text x="{radius - 2}" y="-5" text-anchor="end">x = {range_m:.2f} m</text>'
    y_label = f'<text x="5" y="{12 - radius}">y</text>'
    view_box = f"-{radius} -{radius} {2 * radius} {2 * radius}"
    return f'<svg class="map" viewBox="{view_box}" role="img">{axes}{dots}{x_label}{y_label}</svg>'
