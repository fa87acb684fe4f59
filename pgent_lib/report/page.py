"""The report as one HTML page that needs no network."""

import base64
import datetime as dt
import re
from importlib import resources
from typing import Any

import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from pgent_lib.core import slots
from pgent_lib.core.boxes import Edges, middle, unwrapped, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.core.geometry import HIT_M
from pgent_lib.report import accuracy
from pgent_lib.report.content import Content, Tiles
from pgent_lib.report.ground import credits_of, pack_ground
from pgent_lib.report.marks import pack_findings
from pgent_lib.report.packing import PER_DEGREE, Packed, Packer
from pgent_lib.report.series import pack_series

LEAFLET = resources.files("xstatic.pkg.leaflet") / "data"
FILES = resources.files(__package__)
BULK = 0.03, 0.97  # the map opens on these quantiles of the posts, not on the furthest one
MARGIN_DEGREES = 0.008
_TILE_URL = re.compile(
    r"(https?://[\w.-]+(?::\d+)?)/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})(?:[^\s{}]|\{[zxyr]\})+", re.ASCII
)


def render(content: Content, tiles: Tiles | None = None) -> str:
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters |= {"count": "{:,}".format, "percent": _percent, "method": accuracy.name_of}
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
        hit_rates=findings and accuracy.hit_rates(findings.evaluation, findings.method),
        comparison=findings and accuracy.comparison(findings.evaluation),
        credits=credits_of(content),
        tiles=tiles,
        tile_server=tiles and tile_server(tiles.url),
        leaflet=(LEAFLET / "leaflet.js").read_text("utf-8").partition("//# sourceMappingURL")[0],
        styles=[file.read_text("utf-8") for file in (LEAFLET / "leaflet.css", *_files("styles"))],
        modules={
            file.name.removesuffix(".js"): f"data:text/javascript;base64,{base64.b64encode(file.read_bytes()).decode()}"
            for file in _files("scripts")
        },
    )


def tile_server(url: str) -> str:
    """The one origin that the page may then load images from."""
    if not (match := _TILE_URL.fullmatch(url)):
        raise PgentError(
            "--tiles takes the address of one server's map tiles, such as https://tiles.example.org/{z}/{x}/{y}.png."
        )
    return match[1]


def _dates(content: Content) -> list[dt.date] | None:
    """The first and the last. Maps of all time, on their own, have none."""
    has_posts = content.findings and content.findings.totals["posts"]
    if not content.slots or (not has_posts and all(series.undated for series in content.series)):
        return None
    return [(slots.ORIGIN + content.slots[end] * slots.SLOT).date() for end in (0, -1)]


def _pack_map(content: Content, box: Edges) -> Packed:
    packer = Packer(middle(box)[1])
    return {
        "perDegree": PER_DEGREE,
        "originMs": int(np.datetime64(slots.ORIGIN, "ms").astype(int)),
        "slots": [content.slots.start, content.slots.stop],
        "view": packer.points(_first_view(content, box)),
        "series": [pack_series(series, packer) for series in content.series],
        **pack_ground(content, box, packer),
        **(pack_findings(content.findings, content.slots, packer) if content.findings else {}),
    }


def _first_view(content: Content, box: Edges) -> pl.DataFrame:
    """Its south-west and north-east corners."""
    west, south, east, north = unwrapped(box)
    whole = pl.DataFrame({"lat": [south, north], "lon": [west, east]}).cast(pl.Float64)
    if not (findings := content.findings):
        return whole
    confident = findings.geocodes.filter(pl.col("confidence") >= findings.min_confidence)
    posts = pl.concat(
        frame.select("lat", wrapped(pl.col("lon"), middle(box)[1])) for frame in (findings.geotags, confident)
    )
    if posts.is_empty():
        return whole
    margins = -MARGIN_DEGREES, MARGIN_DEGREES
    return pl.concat(posts.quantile(share, "nearest") + margin for share, margin in zip(BULK, margins, strict=True))


def _files(folder: str) -> list[Any]:
    return sorted((FILES / folder).iterdir(), key=lambda file: file.name)


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"
