"""Pictures for an asset's page. They show counts only, never a single post or person."""

import base64
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import dagster as dg

if TYPE_CHECKING:
    import numpy as np

WIDTH, HEIGHT, MARGIN = 560, 90, 18
MAP_SIDE, FEWEST_PEOPLE, MOST_BLANKS = 420, 3, 400


def bars(counts: Sequence[int], title: str, first: str, last: str) -> dg.MarkdownMetadataValue:
    each = -(-len(counts) // WIDTH)  # at most one bar to a pixel
    counts = [max(counts[start : start + each]) for start in range(0, len(counts), each)]
    step, top = WIDTH / len(counts), max(*counts, 1)
    outline = "".join(f"V{MARGIN + HEIGHT * (1 - count / top):.1f}h{step:.3f}" for count in counts)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT + 2 * MARGIN}" '
        'font-family="sans-serif" font-size="11" fill="#7a8296">'
        f'<text y="11">{title}, up to {max(counts):,}</text>'
        f'<path fill="#4f43dd" d="M0 {MARGIN + HEIGHT}{outline}V{MARGIN + HEIGHT}z"/>'
        f'<text y="{HEIGHT + 2 * MARGIN - 4}">{first}</text>'
        f'<text x="{WIDTH}" y="{HEIGHT + 2 * MARGIN - 4}" text-anchor="end">{last}</text></svg>'
    )
    return _inline(svg, title)


def shaded(shapes: "np.ndarray", people: Sequence[float], title: str) -> dg.MarkdownMetadataValue:
    """A map of polygons in degrees. Those with few people stay blank, so that none shows where one person was."""
    import numpy as np
    import shapely

    counts = np.asarray(people)
    shown = np.flatnonzero((counts >= FEWEST_PEOPLE) | (len(shapes) <= MOST_BLANKS))
    west, south, east, north = shapely.total_bounds(shapes[shown] if len(shown) else shapes)
    stretch = np.array([np.cos(np.radians(south)), -1])
    stretch *= MAP_SIDE / max((east - west) * stretch[0], north - south)
    drawn = shapely.simplify(shapely.transform(shapes[shown], lambda at: (at - (west, north)) * stretch), 0.7)
    depths = np.sqrt(np.where(counts >= FEWEST_PEOPLE, counts, 0)[shown] / max(counts.max(), FEWEST_PEOPLE))
    paths = []
    for shape, depth in zip(drawn, depths, strict=True):
        rings = (
            shapely.get_coordinates(ring).round().astype(int) for ring in shapely.get_rings(shapely.get_parts(shape))
        )
        outline = "".join(f"M{' '.join(map(str, ring.ravel()))}z" for ring in rings)
        paths.append(f'<path fill-opacity="{depth:.2f}" d="{outline}"/>')
    height = (south - north) * stretch[1] + MARGIN
    top = f"up to {counts.max():,.0f}" if counts.max() >= FEWEST_PEOPLE else f"all under {FEWEST_PEOPLE}"
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{MAP_SIDE}" height="{height:.0f}" '
        f'font-family="sans-serif" font-size="11" fill="#7a8296"><text y="11">{title}, {top}</text>'
        f'<g transform="translate(0 {MARGIN})" fill="#4f43dd" fill-rule="evenodd" stroke="#7a8296" stroke-width=".3">'
        f"{''.join(paths)}</g></svg>"
    )
    return _inline(svg, title)


def _inline(svg: str, title: str) -> dg.MarkdownMetadataValue:
    words = re.sub(r"[^\w ,]", " ", title)  # a user's title must not become markup
    return dg.MetadataValue.md(f"![{words}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})")
