"""Plot exact or released counts as choropleths: an overview for each label, and a small map for each period."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.periods import dates, describe
from pgent_lib.figures import Wording, choose_shown
from pgent_lib.figures.labels import MOST_INSISTED, Labels
from pgent_lib.figures.maps import BORDER, HATCHED, MAPS_A_SHEET, Map, Panel, Projection, Scale, lay_out
from pgent_lib.figures.page import KEY_SIZE, LEADING, WIDTH, Page
from pgent_lib.privacy.noise import noise_threshold

FEWEST_LOCATED, FEWEST_IN_ALL = 3, 5  # the authors that a share needs
_IN_VIEW = 0.97  # of the authors, when most of the ground is all but empty
_MOST_NAMES, _NAMED_FIRST = 90, 20  # the largest come first, and then those that ever stand out
_SMALL_MAPS_HEIGHT, _MOST_ACROSS, _DAYS = 3.4, 9, 7
_KEY_WIDTH, _MOST_BELOW = 1.8, 32
_FADED = HATCHED | {"hatchcolor": "white", "hatch_linewidth": 1.6}  # grey lines alone vanish on a dark colour
_LEGENDS = {
    "authors": "Estimated authors (people)",
    "located": "Located authors (people)",
    "change": "Change in located authors (people)",
    "share": "Estimated share of the area's authors (%)",
}
_BRIEFLY = {"slot": "%b, %H:%M", "day": "%b, %a", "week": "%b %Y"}
_PERIODS = {"slot": "four-hour slot", "day": "day", "week": "week", "all": "period"}


class Shading(NamedTuple):
    """What one map shows, for each area."""

    values: np.ndarray  # NaN is left unshaded
    hatched: np.ndarray
    outlined: np.ndarray

    def highest(self, most: int = MOST_INSISTED) -> np.ndarray:
        """The areas with the largest values. By default, the few that are always named."""
        order = np.argsort(-np.abs(self.values), kind="stable")
        return order[np.abs(self.values[order]) > 0][:most]


class Counts:
    """Rows of `counts`, or of `area_counts` with their terms, as arrays by label, period and area."""

    def __init__(self, rows: pl.DataFrame, areas: Areas, show: str | None) -> None:
        self.areas, self.terms = areas, rows.row(0, named=True)
        self.period_name = _PERIODS[self.terms["period"]]
        self.is_released = "measured" in rows
        self.is_subset = bool(self.terms["topic"] or self.terms["label_column"])
        self.show = choose_shown(show, is_subset=self.is_subset, has_rate=self.terms["per"] is not None)
        self.is_evidence = self.show in ("located", "change") or (self.show == "rate" and self.is_subset)
        self.rows = rows.sort("label", "start", pl.col("area").cast(pl.Enum(areas.names)), nulls_last=True)
        self._arrays: dict[str, np.ndarray] = {}
        self.labels = self.rows["label"].unique(maintain_order=True).to_list()
        self.periods = self.rows["start", "until", "partial"].unique().sort("start")
        # A summary leaves out partial periods. If all are partial, it is of the busiest alone.
        whole = self.periods["partial"].not_().arg_true().to_list()
        self.summarised = whole or [int(self["authors"].sum(axis=(0, 2)).argmax())]

    def __getitem__(self, column: str) -> np.ndarray:
        return self.with_outside(column)[..., :-1]

    def with_outside(self, column: str) -> np.ndarray:
        """A column as an array, with the row that has no area as one more area at the end."""
        if column not in self._arrays:
            values = self.rows[column].fill_null(0).to_numpy()
            self._arrays[column] = values.reshape(len(self.labels), len(self.periods), -1)
        return self._arrays[column]

    @cached_property
    def unplaced(self) -> np.ndarray:
        return (self.with_outside("authors") - self.with_outside("located")).sum(axis=2)

    def maps(self, periods: list[int]) -> list[Shading]:
        """For each label, one map that sums up those periods."""
        values, hatched, outlined = self._largest_change(periods)
        if self.show != "change":
            values, hatched = self._mean(periods)
            outlined &= ~hatched & (len(periods) == 1)
        if self.is_evidence or self.show == "share":  # a colour under the hatching would still be read
            values = np.where(hatched, np.nan, values)
        return list(map(Shading, values, hatched, outlined))

    def _mean(self, periods: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which of them rest on too little evidence."""
        authors, located = self["authors"][:, periods], self["located"][:, periods]
        if self.is_released:
            error = np.hypot.reduce(self["standard_error"][:, periods], axis=1)
            hatched = self["measured"][:, periods].sum(axis=1) < noise_threshold(error.size) * error
        else:
            hatched = located.sum(axis=1) < 1
        if self.show == "share":
            everyone = self["everyone"][:, periods]
            values = 100 * authors.sum(axis=1) / everyone.sum(axis=1).clip(1e-9)
            hatched |= (located.sum(axis=1) < FEWEST_LOCATED) | (everyone.max(axis=1) < FEWEST_IN_ALL)
        elif self.show == "rate":
            rates = self["rate"][:, periods]
            values = (rates * located / authors.clip(1e-9) if self.is_evidence else rates).mean(axis=1)
            hatched |= values == 0  # the area has no number to divide by
            values[values == 0] = np.nan
        else:
            values = self[self.show][:, periods].mean(axis=1)
        return values, hatched

    @cached_property
    def _ever_above_noise(self) -> np.ndarray:
        in_errors = self["measured"] / self["standard_error"]
        return (in_errors >= noise_threshold(in_errors.size)).any(axis=1, keepdims=True)

    def _largest_change(self, periods: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The changes, which of them may be chance, and which stand out."""
        changes, scores = self["change"][:, periods], self["change_score"][:, periods]
        if self.is_released:  # a rise must end above the noise, and a fall must be in an area that was ever above it
            in_errors = self["measured"][:, periods] / self["standard_error"][:, periods]
            scores = scores * np.where(scores > 0, in_errors >= noise_threshold(scores.size), self._ever_above_noise)
        is_clear = np.abs(scores) >= STANDS_OUT / 2
        largest = np.where(is_clear, np.abs(changes), 0).argmax(axis=1, keepdims=True)
        change, score = (np.take_along_axis(values, largest, axis=1)[:, 0] for values in (changes, scores))
        return change, ~is_clear.any(axis=1), np.abs(score) >= STANDS_OUT


def pages(rows: pl.DataFrame, areas: Areas, wording: Wording, show: str | None = None) -> Iterator[Page]:
    """Draw rows of `counts`, or of `area_counts` joined with `count_releases`."""
    counts = Counts(rows, areas, show)
    if counts.show == "change" and not rows["change"].count():
        raise PgentError("These counts have no like periods to compare with, so there is no change to show.")
    periods, overview = counts.periods, counts.maps(counts.summarised)
    view, is_cropped = _view(counts, overview)
    when = f"{dates(periods['start'][0], periods['until'][-1])}, by {counts.period_name}"
    when = when if len(periods) > 1 else _describe(counts, 0)
    who = _who(counts.terms["topic"], counts.terms["label_column"])
    each = [counts.maps([period]) for period in range(len(periods))] if len(periods) > 1 else []
    for number, sheet in enumerate(_sheets(len(counts.labels), len(each))):
        page = Page(wording, who, when + f". {who}" * bool(wording.title and counts.is_subset), view)
        if not number:
            _draw_overview(page, counts, view, overview, each)
        if sheet:
            _draw_periods(page, counts, view, each, sheet)
        notes = _notes(counts) + ["Thinly peopled areas lie beyond the frame."] * is_cropped
        page.footer(notes, ["Map and estimates: P-GENT.", wording.credit or f"Areas: {areas.name}."])
        yield page


def _sheets(labels: int, periods: int) -> list[dict[int, range]]:
    """For each sheet, the periods of each label that it holds. A label is split only if it overfills a sheet."""
    together = max(MAPS_A_SHEET // max(periods, 1), 1)
    return [
        dict.fromkeys(range(labels)[label : label + together], range(periods)[period : period + MAPS_A_SHEET])
        for label in range(0, labels, together)
        for period in range(0, periods, MAPS_A_SHEET)
    ] or [{}]


def _draw_overview(page: Page, counts: Counts, view: Edges, overview: list[Shading], each: list[list[Shading]]) -> None:
    """Draw a named map for each label. They have their own scale, since a mean lies far below the peaks."""
    page.paragraph(_overview_heading(counts), 8, weight="bold")
    names, shapes, scale = np.array(counts.areas.names, object), counts.areas.shapes, _scale(counts, overview)
    is_hexagons = counts.rows["area"].str.contains("^8[0-9a-f]{14}$").all()
    across = len(overview) if len(overview) < 4 else 2 if len(overview) == 4 else 3 if len(overview) <= 12 else 6
    tallest = 4.6 if each else 5.6
    projection = Projection.snug(view, WIDTH, tallest) if across == 1 else Projection.in_row(view, across)
    has_key_beside = across == 1 and not is_hexagons and projection.width <= WIDTH - _KEY_WIDTH
    if across == 1 and not has_key_beside:
        projection = Projection.around(view, WIDTH, tallest)
    is_partial = counts.periods["partial"][counts.summarised[0]]
    panels = [
        Panel(label or "", _summary(counts, index, overview[index]), is_partial)
        for index, label in enumerate(counts.labels)
    ]
    top, paths = page.y, projection.paths(shapes)
    for map_, shading in zip(lay_out(page, projection, across, panels), overview, strict=True):
        _shade(map_, counts, paths, shading, scale)
        labels, fills, highest = Labels(map_), scale.colour(shading.values), shading.highest()
        labels.keep_clear = projection.project(shapes[shading.highest(_NAMED_FIRST)])
        labels.name_areas(names[highest], shapes[highest], fills[highest])
        if is_hexagons:
            labels.name_towns()
        elif across == 1:
            most = int(projection.height / (KEY_SIZE * LEADING)) if has_key_beside else _MOST_BELOW
            shaded, blank = _further_areas(shapes, shading, [own for (own,) in each])
            labels.name_areas(names[shaded], shapes[shaded], fills[shaded], most)
            labels.name_areas(names[blank], shapes[blank], fills[blank], 0)
    if has_key_beside:
        bottom, page.y = page.y, top
        page.key(left=projection.width + 0.1)
        page.y = bottom
    page.legend(_legend(counts), scale.limits, scale.colours)
    page.key()


def _further_areas(shapes: np.ndarray, overview: Shading, each: list[Shading]) -> tuple[np.ndarray, np.ndarray]:
    """The areas to name after the highest: those that are shaded or ever stand out, and the others."""
    ever = np.any([shading.outlined for shading in (overview, *each)], axis=0)
    largest = np.lexsort([-shapely.area(shapes), -np.abs(overview.values)])
    order = largest[np.argsort((np.arange(len(largest)) >= _NAMED_FIRST) & ~ever[largest], kind="stable")]
    others = order[~np.isin(order, overview.highest())][:_MOST_NAMES]
    is_blank = np.isnan(overview.values[others]) & ~ever[others]
    return others[~is_blank], others[is_blank][:_NAMED_FIRST]


def _draw_periods(page: Page, counts: Counts, view: Edges, each: list[list[Shading]], sheet: dict[int, range]) -> None:
    period, scale = counts.terms["period"], _scale(counts, [shading for labels in each for shading in labels])
    is_brief = len(each) > 4 and period != "all"  # the subtitle has the rest
    title = f"Each {counts.period_name}" + ", from its Monday" * (period == "week" and is_brief)
    across = _columns(len(counts.labels), len(each), view)
    projection = Projection.in_row(view, across)
    paths = projection.paths(counts.areas.shapes)
    for label, periods in sheet.items():
        page.paragraph(": ".join(filter(None, [title, counts.labels[label]])), 8, weight="bold")
        panels = []
        for index in periods:
            start, until, is_partial = counts.periods.row(index)
            heading = f"{start.day} {start:{_BRIEFLY[period]}}" if is_brief else describe(period, start, until)
            note = f"+ {counts.unplaced[label, index]:,.0f} unplaced" * (counts.is_evidence and counts.show != "change")
            panels.append(Panel(heading + " (part)" * is_partial, note, is_partial))
        for map_, index in zip(lay_out(page, projection, across, panels), periods, strict=True):
            _shade(map_, counts, paths, each[index][label], scale)
    page.legend(_legend(counts), scale.limits, scale.colours)


def _columns(labels: int, periods: int, view: Edges) -> int:
    """Choose the fewest columns of small maps that keep the figure on one page."""
    if labels * periods > MAPS_A_SHEET:
        return _DAYS
    for across in range(2, _MOST_ACROSS):
        if labels * math.ceil(periods / across) * (Projection.in_row(view, across).height + 0.2) <= _SMALL_MAPS_HEIGHT:
            return across
    return max(math.ceil(periods / math.ceil(periods / _MOST_ACROSS)), 4)


def _scale(counts: Counts, maps: list[Shading]) -> Scale:
    values = np.concatenate([shading.values for shading in maps])
    return Scale.diverging(values) if counts.show == "change" else Scale.rising(values)


def _shade(map_: Map, counts: Counts, paths: np.ndarray, shading: Shading, scale: Scale) -> None:
    """Fill, hatch and outline the areas. Larger ones go first, so that one within another stays in view."""
    order, fills = np.argsort(-shapely.area(counts.areas.shapes), kind="stable"), scale.colour(shading.values)
    border = np.clip(map_.projection.width / 10, 0.12, 0.35) / (1 if len(paths) < 1000 else 3)
    map_.draw(paths[order], facecolors=fills[order], edgecolors=BORDER, linewidths=border)
    map_.mark(paths[shading.hatched & ~np.isnan(shading.values)], _hatching(counts), **_FADED)
    map_.mark(paths[shading.hatched], _hatching(counts), **HATCHED)
    # The outline goes round a second coat, so that it cannot cover a small area's colour.
    outlined = order[shading.outlined[order]]
    map_.mark(paths[outlined], "Stands out from like periods", edgecolor=scale.accent, linewidth=1.3)
    map_.draw(paths[outlined], facecolors=fills[outlined], edgecolors=BORDER, linewidths=border)


def _overview_heading(counts: Counts) -> str:
    periods = counts.summarised
    if len(periods) == 1:
        return _describe(counts, periods[0]) * (len(counts.periods) > 1)
    summary = {"change": "The largest change in each area, over", "share": "Share over"}.get(counts.show, "Mean of")
    return f"{summary} the {len(periods):,} {'whole ' * (len(periods) < len(counts.periods))}{counts.period_name}s"


def _summary(counts: Counts, label: int, shading: Shading) -> str:
    """An overview's highest areas, and its unplaced authors."""
    periods, heading = counts.summarised, "Largest" if counts.show == "change" else "Highest"
    listed = "; ".join(
        f"{counts.areas.names[area]} ({_rounded(shading.values[area])}{', hatched' * int(shading.hatched[area])})"
        for area in shading.highest()
    )
    highest = f"{heading}: {listed}." if listed else "No area has enough evidence to be shaded."
    fate = "not on the map" if counts.is_evidence else "spread by the usual pattern"
    unplaced = _rounded(counts.unplaced[label, periods].mean())
    everyone = _rounded(counts.with_outside("authors")[label, periods].sum(axis=1).mean())
    average = f" in an average {counts.period_name}" * (len(periods) > 1)
    return f"{highest} Unplaced, and {fate}: {unplaced} of {everyone} authors{average}."


def _rounded(value: float) -> str:
    """Whole numbers from 10 on, and two digits below."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 6):.2g}"


def _describe(counts: Counts, index: int) -> str:
    start, until, is_partial = counts.periods.row(index)
    return describe(counts.terms["period"], start, until) + " (only part of it is covered)" * is_partial


def _who(topic: str | None, label_column: str | None) -> str:
    by_label = f", by {label_column}" * bool(label_column)
    if not topic:
        return f"Authors{by_label or ' by area'}"
    entries = topic.split(", ")
    wanted = ", ".join(entry for entry in entries if not entry.startswith("-"))
    ruled_out = " or ".join(entry[1:] for entry in entries if entry.startswith("-"))
    but_not = f", but not {ruled_out}" * bool(ruled_out)
    return f"Authors who mention {' or '.join(wanted.rsplit(', ', 1))}{but_not}{by_label}"


def _legend(counts: Counts) -> str:
    kind = "Located" if counts.is_evidence else "Estimated"
    return _LEGENDS.get(counts.show, f"{kind} authors per 1,000 {counts.terms['per']}")


def _hatching(counts: Counts) -> str:
    if counts.show == "change":
        return "Too small to tell from chance"
    if counts.show == "share":
        few = f"under {FEWEST_LOCATED} located authors or {FEWEST_IN_ALL} in all"
        return f"Within the noise, or {few}" if counts.is_released else few.capitalize()
    no_rate = ", or no rate" * (counts.show == "rate")
    return ("Within the noise" if counts.is_released else "Under one author located in all") + no_rate


def _notes(counts: Counts) -> list[str]:
    notes = ["An author counts once in a period, spread over the places where they posted."]
    if counts.is_evidence:
        notes += ["Located authors are those whom geotags or their own posts place, at times by only naming a place."]
        notes += ["An area where few are located may still hold many of the unplaced."]
    else:
        located = counts["located"].sum() / (counts["authors"].sum() or 1)
        notes += [
            f"{located:.0%} of the estimate rests on evidence about those authors, and the rest on the usual pattern."
        ]
    if counts.show == "share":
        overall = counts["authors"].sum(axis=(1, 2)) / (counts["everyone"][0].sum() or 1)
        notes += [f"The share in all the areas together is {', '.join(f'{share:.0%}' for share in overall)}."]
    notes += ["The change is from the median of like periods."] * (counts.show == "change")
    outside = counts.with_outside("located" if counts.is_evidence else "authors").sum(axis=(0, 1))
    if (share := outside[-1] / (outside.sum() or 1)) >= 0.005:
        notes += [f"{share:.0%} of the {'located ' * counts.is_evidence}authors are in none of the areas."]
    if counts.is_released:
        epsilons = counts.rows["release", "epsilon"].unique()["epsilon"]
        together = f"these {len(epsilons)} releases together"
        scope = together if len(epsilons) > 1 else "the whole release, with all its periods"
        notes += [f"Differentially private for adding or removing one author, with ε = {epsilons.sum():g} for {scope}."]
        errors = counts["standard_error"] * counts["cap_factor"]
        least = _rounded(noise_threshold(errors[:, 0].size) * errors.max())
        notes += [f"Hatched does not mean empty: noise can hide up to about {least} located authors in a period."]
        notes += ["It leaves an empty area unhatched on at most one map in twenty."]
    return notes


def _view(counts: Counts, overview: list[Shading]) -> tuple[Edges, bool]:
    """All the areas, unless nearly everybody, and each of the highest areas, is in a quarter of their extent."""
    authors, shapes = counts["authors"].sum(axis=(0, 1)), counts.areas.shapes
    densest = np.argsort(-authors / shapely.area(shapes))
    kept = densest[: np.searchsorted(np.cumsum(authors[densest]), _IN_VIEW * authors.sum()) + 1]
    highest = np.concatenate([shading.highest() for shading in overview])
    whole = shapely.total_bounds(shapes)
    core = shapely.total_bounds([*shapes[kept], *shapely.point_on_surface(shapes[highest])])
    is_cropped = bool(len(kept) > 3 and np.prod(core[2:] - core[:2]) < np.prod(whole[2:] - whole[:2]) / 4)
    return tuple(core if is_cropped else whole), is_cropped
