"""What a report shows. A part that is None is left out, as the private parts are from a public report."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Content:
    private: bool
    timezone: str
    figures: dict[str, int]  # headline counts, by label
    timeline: pl.DataFrame  # slot, then one column of counts for each line
    released: pl.DataFrame  # slot, lat, lon, authors, standard_error
    backdrop: pl.DataFrame  # lat, lon, count: geotags, or the menu places in a public report
    guarantee: list[str]
    heatmaps: tuple[pl.DataFrame, pl.DataFrame] | None = None  # the published maps and their cells
    seeds: pl.DataFrame | None = None  # week, lat, lon
    events: pl.DataFrame | None = None  # slot, lat, lon, radius_m, authors, posts, keywords
    evaluation: dict[str, pl.DataFrame] | None = None  # scores, curves, calibration, experiments
    evaluation_is_stale: bool = False
    tables: tuple[tuple[str, pl.DataFrame], ...] = ()  # further titled tables, shown as they are
