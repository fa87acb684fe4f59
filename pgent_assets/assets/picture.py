"""Maps for an asset's page. They show counts only, never a single post or person."""

import html

import dagster as dg
import numpy as np
import polars as pl
import shapely

from pgent_assets.assets.chart import MARGIN, inline
from pgent_lib.counts.areas import Areas
from pgent_lib.figures import DID, geography

MAP_SIDE, FEWEST_PEOPLE, MOST_BLANKS, DOT = 420, 3, 400, 5


def map_of_counts(areas: Areas, rows: pl.DataFrame) -> dg.MarkdownMetadataValue:
    """A map of what a figure of these counts shows by default, with all labels together."""
    terms = rows.row(0, named=True)
    is_subset = bool(terms["topic"] or terms.get("label_column"))
    has_rate = bool(terms.get("per"))
    column, kind = ("located", "Located") if is_subset else ("authors", "Estimated")
    rows = rows if rows["partial"].all() else rows.remove("partial")
    periods, is_clear = rows["start"].n_unique(), pl.lit(True)
    if "measured" in rows:
        is_clear = geography.sum_is_clear(rows, "area")
    value = pl.col(column) * (pl.col("rate") / pl.col("authors").clip(1e-9) if has_rate else 1)
    means = rows.group_by("area").agg(people=pl.sum(column) * is_clear / periods, value=value.sum() / periods)
    means = pl.DataFrame({"area": areas.names}).join(means, "area", maintain_order="left")
    title = (f"{kind} authors" if terms["of"] == "written" else "Authors") + f" who {DID[terms['of']]}"
    title += f", per 1,000 {terms.get('per')}" * has_rate + ", in an average period"
    people, values = means["people"].to_numpy(), means["value"].to_numpy()
    # A unit is in exact counts because somebody named it, so even a blank one would tell of that person.
    return shaded(areas.shapes, people, title, values, with_blanks=not areas.unit)


def shaded(
    shapes: np.ndarray, people: np.ndarray, title: str, values: np.ndarray | None = None, *, with_blanks: bool = True
) -> dg.MarkdownMetadataValue:
    """A map of polygons or points. Those with few people stay blank, so that none shows where one person was."""
    values = np.where(people >= FEWEST_PEOPLE, people if values is None else values, 0)
    shown = np.flatnonzero((values > 0) | (len(shapes) <= MOST_BLANKS and with_blanks))
    if shapely.get_dimensions(shapes).all() and not geography.is_wide(geography.extent(shapes)):
        box, land = geography.extent(shapes[shown] if len(shown) else shapes), shapes[:0]
    else:
        box = geography.frame(shapes, values) if values.any() else geography.WORLD
        land = geography.countries().within(box).shapes
    west, south, east, north = box
    stretch = np.array([np.cos(np.radians((south + north) / 2)), -1])
    stretch *= MAP_SIDE / max((east - west) * stretch[0], north - south)
    drawn = np.append(land, geography.clipped(shapes[shown], box))
    drawn = shapely.simplify(shapely.transform(drawn, lambda at: (at - (west, north)) * stretch), 0.7)
    is_point = shapely.get_dimensions(drawn) == 0
    drawn[is_point] = shapely.buffer(drawn[is_point], DOT, quad_segs=3)
    depths = np.append(np.zeros(len(land)), np.sqrt(values[shown] / (values.max() or 1)))
    paths = []
    for shape, depth in zip(drawn, depths, strict=True):
        parts = shapely.get_parts(shape)
        rings = (shapely.get_coordinates(ring).round().astype(int) for ring in shapely.get_rings(parts))
        outline = "".join(f"M{' '.join(map(str, ring.ravel()))}z" for ring in rings)
        paths.append(f'<path fill-opacity="{depth:.2f}" d="{outline}"/>')
    height = (south - north) * stretch[1] + 2 * MARGIN
    top = (
        f"up to {values.max():,.{0 if values.max() >= 3 else 2}f}"
        if values.any()
        else f"none has a clear {FEWEST_PEOPLE}"
    )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{MAP_SIDE}" height="{height:.0f}" '
        f'font-family="sans-serif" font-size="11" fill="#7a8296"><text y="11">{html.escape(title)}</text>'
        f'<text y="{height - 4:.0f}">{top.capitalize()}</text>'
        f'<g transform="translate(0 {MARGIN})" fill="#4f43dd" fill-rule="evenodd" stroke="#7a8296" stroke-width=".3">'
        f"{''.join(paths)}</g></svg>"
    )
    return inline(svg, title)
