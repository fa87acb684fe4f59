"""Pack posts, events and seeds for the map. No post's id, author or text is among them."""

import math

import numpy as np
import polars as pl

from pgent_lib.core.boxes import Edges, unwrapped
from pgent_lib.core.posts import slot_number
from pgent_lib.evaluation.metrics import hundredths
from pgent_lib.report.content import Findings
from pgent_lib.report.packing import Packed, Packer, pack, pack_columns, rows_before, view_around

SPOT_DEGREES = 0.0001  # about 10 m
MAX_ROWS = 1_200_000  # of geocodes, and of geotags; past it the spots grow
MAX_EVENTS, FRAMED_EVENTS = 20_000, 10
_SPOT = ["lat", "lon", "name"]


def pack_timeline(findings: Findings, slots: range) -> Packed:
    """The posts of each slot."""
    timeline = findings.timeline.select(slot_number() - slots.start, "posts")
    timeline = timeline.filter(pl.col("slot_number").is_between(0, len(slots), "left"))
    return pack(np.bincount(timeline["slot_number"], timeline["posts"], minlength=len(slots)))


def pack_findings(findings: Findings, box: Edges, slots: range, packer: Packer) -> Packed:
    geocodes = findings.geocodes.with_columns(hundredths(pl.col("confidence")).cast(pl.UInt8))
    geotags = findings.geotags.with_columns(confidence=pl.lit(100, pl.UInt8))
    in_time = slot_number().is_between(slots.start, slots.stop, "left")
    events = findings.events.head(MAX_EVENTS).select(
        *("lat", "lon", "radius_m", "place_name", "keywords", "authors", "usual_authors", "posts", "score"),
        pl.col("start", "end").dt.strftime("%Y-%m-%dT%H:%MZ"),
        first=slot_number("first_slot"),
        stop=slot_number("last_slot") + 1,
    )
    return {
        "confidence": math.ceil(findings.min_confidence * 100 - 1e-9),
        "posts": {
            "atLeast": np.bincount(geocodes["confidence"], minlength=101)[::-1].cumsum()[::-1].tolist(),
            "geocodes": _by_spot(geocodes.filter(in_time), slots, packer),
            "geotags": _by_spot(geotags.filter(in_time), slots, packer),
        },
        "view": packer.points(_view(findings, box, packer)),
        "events": packer.points(events),
        "seeds": packer.points(findings.seeds.with_columns(week=slot_number("week"))),
    }


def _by_spot(posts: pl.DataFrame, slots: range, packer: Packer) -> Packed:
    """The number of posts for each slot, spot and confidence. Posts that name different places are different spots."""
    size = SPOT_DEGREES
    rows = posts.select(slot_number(), "lat", "lon", pl.col("name").fill_null(""), "confidence", posts=pl.lit(1))
    while True:
        rounded = rows.with_columns((pl.col("lat", "lon") / size).round() * size)
        rows = rounded.group_by(pl.exclude("posts")).agg(pl.col("posts").sum())
        if len(rows) <= MAX_ROWS or size > 0.01:
            break
        size *= 2
    spots = rows.select(_SPOT).unique().sort(_SPOT).with_row_index("spot")
    rows = rows.join(spots, on=_SPOT).sort("slot_number", "spot", "confidence")
    return pack_columns(rows.select("spot", "confidence", "posts")) | {
        "spots": packer.points(spots.drop("spot")),
        "rowsBefore": rows_before(rows["slot_number"], slots),
    }


def _view(findings: Findings, box: Edges, packer: Packer) -> pl.DataFrame:
    """The south-west and north-east corners of the view of a private page."""
    shown = findings.confident if len(findings.confident) + len(findings.geotags) else findings.geocodes
    points = packer.near(pl.concat(frame.select("lat", "lon", weight=1) for frame in (findings.geotags, shown)))
    if points.is_empty():
        west, south, east, north = unwrapped(box)
        return pl.DataFrame({"lat": [south, north], "lon": [west, east]}).cast(pl.Float64)
    return view_around(points, packer.near(findings.events.head(FRAMED_EVENTS)))
