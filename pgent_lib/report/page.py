"""The report as one HTML page that needs no network."""

import base64
import datetime as dt
from importlib import resources
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pgent_lib.core import slots
from pgent_lib.core.boxes import Edges, middle
from pgent_lib.core.geometry import HIT_M
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.evaluation import verdict
from pgent_lib.report import accuracy
from pgent_lib.report.content import Content, Tiles
from pgent_lib.report.framing import posts_view
from pgent_lib.report.ground import credits_of, pack_ground
from pgent_lib.report.marks import pack_findings
from pgent_lib.report.packing import PER_DEGREE, Packed, Packer
from pgent_lib.report.series import pack_series

LEAFLET = resources.files("xstatic.pkg.leaflet") / "data"
FILES = resources.files(__package__)
UNITS = ["slot", "day", "week", "range", "all"]


def render(content: Content, tiles: Tiles | None = None) -> str:
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"count": "{:,}".format, "counted": _counted}
    templates.filters |= {"percent": verdict.percent, "quoted": verdict.quoted, "sample": verdict.sample}
    findings = content.findings
    data = _pack_map(content, content.box) if content.box and content.slots else {}
    data |= {
        "tiles": tiles and tiles.url,
        "evaluation": accuracy.pack_charts(findings.evaluation, findings.method) if data and findings else None,
    }
    return templates.get_template("page.html").render(
        content=content,
        findings=findings,
        data=data,
        dates=_dates(content),
        hit_m=HIT_M,
        accuracy=findings and accuracy.summarise(findings),
        meanings=accuracy.METHODS,
        precisions=accuracy.PRECISIONS,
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
    """The first and the last. Maps of all time, on their own, have none."""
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
    packer = Packer(middle(box)[1])
    return {
        "standsOut": STANDS_OUT,
        "perDegree": PER_DEGREE,
        "originMs": int(np.datetime64(slots.ORIGIN, "ms").astype(int)),
        "slots": [content.slots.start, content.slots.stop],
        "view": content.findings and packer.points(posts_view(content.findings, box, packer)),
        "series": [pack_series(series, packer) for series in content.series],
        **pack_ground(content, box, packer),
        **(pack_findings(content.findings, content.slots, packer) if content.findings else {}),
    }


def _files(folder: str) -> list[Any]:
    return sorted((FILES / folder).iterdir(), key=lambda file: file.name)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
