"""Render the report as one HTML page that needs no network."""

import base64
import datetime as dt
from importlib import resources
from typing import Any

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from pgent_lib.core import slots
from pgent_lib.core.boxes import Edges
from pgent_lib.core.geometry import HIT_M
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.evaluation import metrics
from pgent_lib.figures import DID
from pgent_lib.report.basemap import credits_of, pack_basemap
from pgent_lib.report.content import Content, Findings, Tiles
from pgent_lib.report.marks import pack_findings, pack_timeline
from pgent_lib.report.named import pack_named
from pgent_lib.report.packing import PER_DEGREE, Packed, Packer, pack_columns
from pgent_lib.report.series import pack_series

LEAFLET = resources.files("xstatic.pkg.leaflet") / "data"
FILES = resources.files(__package__)
UNITS = ["slot", "day", "week", "range", "all"]
PRECISIONS = range(30, 100)  # in percent
METHODS = {
    "ranker": "weighs place names, words and the author's past",
    "paper": "compares a post's words with those of the slot's events",
    "neighbour_vote": "the most similar geotagged posts vote",
    "grid": "the map square whose words are most like the post's",
    "usual_place": "where the author geotagged most",
    "busiest_place": "always the same, busiest square",
    "random_cell": "any square that has a geotag",
}


def render(content: Content, tiles: Tiles | None = None) -> str:
    loader = PackageLoader(__package__)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    templates.filters |= {"count": "{:,}".format, "counted": metrics.counted}
    templates.filters |= {"percent": metrics.percent, "quoted": metrics.quoted, "sample": metrics.sample}
    findings = content.findings
    data = _pack_map(content, content.box) if content.box and content.slots else {}
    data |= {
        "tiles": tiles and tiles.url,
        "evaluation": _pack_charts(findings.evaluation, findings.method) if data and findings else None,
    }
    return templates.get_template("page.html").render(
        content=content,
        findings=findings,
        city=None if content.is_regional else findings,
        did=DID,
        data=data,
        dates=_dates(content),
        hit_m=HIT_M,
        accuracy=findings and _accuracy(findings),
        meanings=METHODS,
        precisions=PRECISIONS,
        units=_units(content),
        credits=credits_of(content),
        tiles=tiles,
        leaflet=(LEAFLET / "leaflet.js").read_text("utf-8").partition("//# sourceMappingURL")[0],
        styles=[file.read_text("utf-8") for file in (LEAFLET / "leaflet.css", *_files("styles"))],
        modules={
            file.name.removesuffix(".js"): f"data:text/javascript;base64,{base64.b64encode(file.read_bytes()).decode()}"
            for file in _files("scripts")
        },
    )


def _dates(content: Content) -> list[dt.date] | None:
    """The report's first and last date, or None if it shows only maps of all time."""
    has_posts = content.findings and content.findings.totals["posts"]
    if not content.slots or (not has_posts and all(series.undated for series in content.series)):
        return None
    return [(slots.ORIGIN + content.slots[end] * slots.SLOT).date() for end in (0, -1)]


def _units(content: Content) -> list[str]:
    """The lengths of time that a reader can choose. Released figures come no finer than their periods."""
    if content.findings:
        return UNITS
    periods = [UNITS.index(own.period) for own in content.series if own.rows["start"].n_unique() > 1]
    return UNITS[min(*periods, UNITS.index("week")) :] if periods else []


def _pack_map(content: Content, box: Edges) -> Packed:
    packer, findings = Packer.of(box, content.wide_frames), content.findings
    return {
        "standsOut": STANDS_OUT,
        "perDegree": PER_DEGREE,
        "originMs": int(np.datetime64(slots.ORIGIN, "ms").astype(int)),
        "slots": [content.slots.start, content.slots.stop],
        "series": [pack_series(series, packer) for series in content.series],
        "named": [pack_named(named, content.slots, packer) for named in content.named],
        "postsBySlot": findings and pack_timeline(findings, content.slots),
        "isRegional": content.is_regional,
        "box": packer.corners(box),
        **pack_basemap(content, box, packer),
        **(pack_findings(findings, box, content.slots, packer) if findings and not content.is_regional else {}),
    }


def _files(folder: str) -> list[Any]:
    return sorted((FILES / folder).iterdir(), key=lambda file: file.name)


def _accuracy(findings: Findings) -> dict[str, Any] | None:
    """The hit rates by group of authors, the precision of the placed posts, and every method, best first."""
    scores, method = findings.evaluation.scores.drop_nulls("value"), findings.method
    if "all" not in (rates := metrics.hit_rates(scores, method)):
        return None
    # The paper's matcher has its own threshold, which is not one on confidence.
    least = findings.min_confidence if method == "ranker" else 0
    scores = findings.evaluation.scores.filter(author_group="all")
    intervals = scores.filter(metric="hit_500m").select("method", "low", "high")
    methods = scores.pivot("metric", index="method", values="value").join(intervals, on="method")
    return {
        "rates": rates,
        "confident": metrics.precision_at(findings.evaluation.curves, method, least),
        "methods": methods.sort("hit_500m", "method", descending=True, nulls_last=True).to_dicts(),
    }


def _pack_charts(evaluation: metrics.Evaluation, method: str) -> Packed | None:
    # Earlier versions stored no interval, and without one a curve promises nothing.
    curve = evaluation.curves.filter(method=method).drop_nulls("low").sort("confidence", descending=True)
    if curve.is_empty():
        return None
    picks = {}
    for percent in PRECISIONS:
        if row := metrics.confidence_for(curve, method, percent / 100):
            picks[percent] = row | {"tested": f"{metrics.quoted(row)} ({metrics.sample(row)})"}
    # The paper's scores are not probabilities, so they promise nothing that calibration could check.
    bins = evaluation.calibration.filter(pl.col("method") != "paper", method=method).sort("bin")
    noise = evaluation.experiments.filter(experiment="epsilon", method="release").drop_nulls().sort("setting")
    return {
        "picks": picks,
        "curve": pack_columns(curve.select("confidence", "precision", "low", "coverage")),
        "calibration": pack_columns(bins.select("confidence", "hit_rate", "posts")),
        "noise": pack_columns(noise.select("setting", "metric", "value")),
    }
