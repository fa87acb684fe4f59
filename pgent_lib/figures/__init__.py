"""Static maps for a paper. This file holds what commands check before any work, and does not load Matplotlib."""

from typing import NamedTuple

from pgent_lib.catalog.counts import AUTHORS_WHO
from pgent_lib.core.errors import PgentError

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
SHOWN = ("authors", "located", "change", "share", "rate")  # what a figure of counts can shade
MOST_MAPS = 1120
# What a legend and a title say of each of a post's three places, so that none passes for another.
DID = AUTHORS_WHO | {"mentioned": "wrote about the place"}  # beside a topic, "it" could be that
BY_WHAT = {
    "written": "by where they were",
    "mentioned": "by the places that they wrote about",
    "profile": "by where their profile says that they live",
}


class Wording(NamedTuple):
    """What the user and the source of the data add to a figure."""

    title: str | None = None
    credit: str | None = None
    warning: str | None = None  # for a figure that may not be published
    city: str | None = None


def region_title(region: str | None) -> str | None:
    """From a region's labels, with `; ` between them."""
    return "The world" if region == "world" else region or None


def choose_shown(show: str | None, *, is_subset: bool, has_rate: bool) -> str:
    """What to shade. For a subset of the authors, by topic or label, the default is the evidence, not the estimate."""
    if show not in (None, *SHOWN):
        raise PgentError(f"A figure cannot show {show!r}. Choose one of {', '.join(SHOWN)}.")
    if show == "share" and not is_subset:
        raise PgentError("Only counts with a topic or labels have a share to show.")
    if show == "rate" and not has_rate:
        raise PgentError("These counts have no rate to show. Count with --per COLUMN.")
    return show or ("rate" if has_rate else "located" if is_subset else "authors")


def require_drawable(periods: int, labels: int) -> None:
    if periods * labels > MOST_MAPS:
        each, fewer = (f" for each of {labels:,} labels", " or fewer labels") if labels > 1 else ("", "")
        raise PgentError(
            f"{periods:,} periods{each} are too many to draw: the limit is {MOST_MAPS:,} maps. "
            f"Narrow --from and --to, or choose a longer period{fewer}."
        )
