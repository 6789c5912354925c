"""Small charts as inline SVG. They hold numbers only, never a user's text."""

import numpy as np

_BINS = 24


def histogram(values: np.ndarray) -> str:
    low, high = values.min(), values.max()
    whole = (values == np.round(values)).all() and high - low < 2 * _BINS
    counts, _ = np.histogram(values, np.arange(low - 0.5, high + 1) if whole else _BINS)
    width, heights = 200 / len(counts), 60 * counts / counts.max()
    bars = "".join(
        f'<rect x="{i * width:.1f}" y="{60 - h:.1f}" width="{0.9 * width:.1f}" height="{h:.1f}">'
        f"<title>{n}</title></rect>"
        for i, (h, n) in enumerate(zip(heights, counts, strict=True))
    )
    ends = f'<text y="74">{low:.4g}</text><text x="200" y="74" text-anchor="end">{high:.4g}</text>'
    return f'<svg class="histogram" viewBox="0 0 200 78" role="img">{bars}{ends}</svg>'


def top_view(layers: list[np.ndarray]) -> str:
    """Each layer's (n, 2) points in its own colour, around the base, with x to the right and y up."""
    reach = 1.05 * max([np.abs(points).max() for points in layers if len(points)] + [0.1])
    dots = ""
    for i, points in enumerate(layers):
        path = "".join(f"M{x:.1f} {-y:.1f}h0" for x, y in points * 200 / reach)
        dots += f'<path class="dots layer{i}" d="{path}"/>'
    axes = '<path class="axes" d="M-200 0H200M0 -200V200"/>'
    ends = f'<text x="198" y="-5" text-anchor="end">x = {reach:.2f} m</text><text x="5" y="-188">y</text>'
    return f'<svg class="map" viewBox="-200 -200 400 400" role="img">{axes}{dots}{ends}</svg>'
