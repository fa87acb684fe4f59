"""Posts, events and seeds as the map's script takes them. No post's id, author or text is among them."""

import math

import numpy as np
import polars as pl

from pgent_lib.core.posts import slot_number
from pgent_lib.evaluation.metrics import hundredths
from pgent_lib.report.content import Findings
from pgent_lib.report.packing import Packed, Packer, pack, pack_columns, rows_before

SPOT_DEGREES = 0.0001  # about 10 m
MAX_ROWS = 1_200_000  # of geocodes, and of geotags; past it the spots grow
MAX_EVENTS = 20_000
_SPOT = ["lat", "lon", "name"]


def at_least(confidence: float) -> int:
    """A threshold in hundredths, rounded up."""
    return math.ceil(confidence * 100 - 1e-9)


def pack_findings(findings: Findings, slots: range, packer: Packer) -> Packed:
    geocodes = findings.geocodes.with_columns(hundredths(pl.col("confidence")).cast(pl.UInt8))
    in_time = slot_number().is_between(slots.start, slots.stop, "left")
    timeline = findings.timeline.filter(in_time).select(slot_number() - slots.start, "posts")
    events = findings.events.head(MAX_EVENTS).select(
        *("lat", "lon", "radius_m", "place_name", "keywords", "authors", "usual_authors", "posts", "score"),
        pl.col("start", "end").dt.strftime("%Y-%m-%dT%H:%MZ"),
        first=slot_number("first_slot"),
        stop=slot_number("last_slot") + 1,
    )
    return {
        "confidence": at_least(findings.min_confidence),
        "posts": {
            "bySlot": pack(np.bincount(timeline["slot_number"], timeline["posts"], minlength=len(slots))),
            "atLeast": np.bincount(geocodes["confidence"], minlength=101)[::-1].cumsum()[::-1].tolist(),
            "geocodes": _by_spot(geocodes.filter(in_time), slots, packer),
            "geotags": _by_spot(
                findings.geotags.filter(in_time).with_columns(confidence=pl.lit(100, pl.UInt8)), slots, packer
            ),
        },
        "events": packer.points(events),
        "seeds": packer.points(findings.seeds.with_columns(week=slot_number("week"))),
    }


def _by_spot(posts: pl.DataFrame, slots: range, packer: Packer) -> Packed:
    """The number of posts for each slot, spot and confidence. Posts that name different places are different spots."""
    size, rows = (
        SPOT_DEGREES,
        posts.select(slot_number(), "lat", "lon", pl.col("name").fill_null(""), "confidence", posts=pl.lit(1)),
    )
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
