"""What a figure of exact or released counts shows and says."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.periods import dates, describe
from pgent_lib.figures import choropleth
from pgent_lib.figures.choropleth import Choropleth, Shading
from pgent_lib.figures.landmarks import towns_in
from pgent_lib.figures.page import Caption, Page
from pgent_lib.privacy.noise import noise_threshold

_IN_VIEW = 0.97  # of the authors, when most of the ground is all but empty
_LEGENDS = {
    "authors": "Authors (people)",
    "located": "Located authors (people)",
    "change": "Change in located authors (people)",
}
_BRIEFLY = {"slot": "%b, %H:%M", "day": "%b, %a", "week": "%b %Y"}
_PERIODS = {"slot": "four-hour slot", "day": "day", "week": "week", "all": "period"}


class Wording(NamedTuple):
    """What the user and the source of the counts add to a figure."""

    show: str = "authors"
    title: str | None = None
    credit: str | None = None
    warning: str | None = None


def pages(rows: pl.DataFrame, areas: Areas, wording: Wording) -> Iterator[Page]:
    """`rows` has the columns of `counts`. Released ones have those of `area_counts` too."""
    outside = float(rows.filter(pl.col("area").is_null())["authors"].sum()) / (float(rows["authors"].sum()) or 1)
    rows = rows.drop_nulls("area").sort("start", "area")
    period, is_released, is_change = rows["period"][0], "measured" in rows, wording.show == "change"
    word = _PERIODS[period]
    spans = rows["start", "until"].unique().sort("start").rows()
    if is_change and not rows["change"].count():
        raise PgentError("These counts have no like periods to compare with, so there is no change to show.")

    def column(name: str) -> np.ndarray:
        return rows[name].fill_null(0).to_numpy().reshape(len(spans), len(areas))

    values, scores = column(wording.show), column("change_score")
    outlined, mean = np.abs(scores) >= STANDS_OUT, values.mean(axis=0)
    if is_change:
        hatching, hatched = "Too small to tell from chance", np.abs(scores) < STANDS_OUT / 2
        largest = np.abs(values).argmax(axis=0), np.arange(len(areas))
        overview = Shading("The largest change in each area", values[largest], hatched[largest], outlined[largest])
    else:
        if is_released:
            hatching, hatched = "Within the noise", column("within_noise")
            always = column("measured").sum(axis=0) < noise_threshold(len(areas)) * np.hypot.reduce(
                column("standard_error")
            )
        else:
            hatching, hatched = "Under one author located", column("located") < 1
            always = column("located").sum(axis=0) < 1
        overview = Shading(f"Mean of the {len(spans):,} {word}s", mean, always, outlined[0] & (len(spans) == 1))
    shadings = [
        Shading(describe(period, *span), *parts) for span, *parts in zip(spans, values, hatched, outlined, strict=True)
    ]
    if len(spans) > 4 and period != "all":  # the subtitle has the rest
        shadings = [
            s._replace(heading=f"{start.day} " + format(start, _BRIEFLY[period]))
            for s, (start, _) in zip(shadings, spans, strict=True)
        ]
    view, is_cropped = _view(areas, column("authors").sum(axis=0))
    when = shadings[0].heading if len(spans) == 1 else dates(spans[0][0], spans[-1][1])
    when += f", by {word}" * (len(spans) > 1)
    topic = rows["topic"][0]
    who = f"Authors who mention {' or '.join(topic.rsplit(', ', 1))}" if topic else "Authors by area"
    caption = Caption(
        wording.title or who,
        when + (f". {who}" if wording.title and topic else ""),
        _notes(rows, outside, wording.show) + " Thinly peopled areas lie beyond the frame." * is_cropped,
        f"Map and estimates: P-GENT. {wording.credit or f'Areas: {areas.name}.'}",
        wording.warning,
    )
    is_hexagons = rows["area"].str.contains("^8[0-9a-f]{14}$").all()
    return choropleth.pages(
        Choropleth(
            caption,
            areas,
            overview,
            shadings if len(spans) > 1 else [],
            f"Each {word}" + ", from its Monday" * (period == "week" and len(spans) > 4),
            _LEGENDS[wording.show],
            hatching,
            "Stands out from like periods",
            is_change,
            view,
            towns_in(view) if is_hexagons else None,
        )
    )


def _notes(rows: pl.DataFrame, outside: float, show: str) -> str:
    located = float(rows["located"].sum()) / (float(rows["authors"].sum()) or 1)
    notes = ["An author counts once in a period, spread over the places of their posts."]
    if show == "authors":
        notes += [
            f"{located:.0%} of the total rests on evidence about those authors, and the rest on the usual pattern."
        ]
    else:
        notes += ["Located authors are those whom geotags or their own posts place."]
    notes += ["The change is from the median of like periods."] * (show == "change")
    notes += [f"{outside:.0%} of the authors are in none of the areas."] * (outside >= 0.005)
    if "measured" in rows:
        epsilon, error = (
            " to ".join(dict.fromkeys(format(end, form) for end in rows[name].sort()[[0, -1]]))
            for name, form in (("epsilon", "g"), ("standard_error", ".2g"))
        )
        notes += [f"Differentially private, with ε = {epsilon} for each author and period."]
        notes += [f"The noise in each count has a standard error of {error} people."]
        notes += ["Hatched areas are within the noise."] * (show != "change")
    return " ".join(notes)


def _view(areas: Areas, authors: np.ndarray) -> tuple[Edges, bool]:
    """All the areas, unless nearly everybody is in a quarter of their extent."""
    densest = np.argsort(-authors / shapely.area(areas.shapes))
    kept = densest[: np.searchsorted(np.cumsum(authors[densest]), _IN_VIEW * authors.sum()) + 1]
    whole, core = (shapely.total_bounds(shapes) for shapes in (areas.shapes, areas.shapes[kept]))
    is_cropped = bool(len(kept) > 3 and np.prod(core[2:] - core[:2]) < np.prod(whole[2:] - whole[:2]) / 4)
    return tuple(core if is_cropped else whole), is_cropped
