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
from pgent_lib.figures import BY_WHAT, DID, Wording, choose_shown, geography, region_title
from pgent_lib.figures.labels import MOST_INSISTED, Labels
from pgent_lib.figures.maps import (
    BORDER,
    FAINT,
    HATCHED,
    MAPS_A_SHEET,
    Map,
    Panel,
    Projection,
    Scale,
    lay_out,
    paths_of,
    radii,
)
from pgent_lib.figures.page import INK, KEY_SIZE, LEADING, WIDTH, Page
from pgent_lib.places import towns
from pgent_lib.privacy.noise import draws_in, noise_threshold

FEWEST_LOCATED, FEWEST_IN_ALL = 3, 5  # the authors that a share needs
_IN_VIEW = 0.97  # of the authors, when most of the ground is all but empty
_MOST_NAMES, _NAMED_FIRST = 90, 20  # the largest come first, and then those that ever stand out
_NAMED_ON_WIDE = 12
_NOBODY = 0.5  # authors; less is the trace of unsure names
_SMALL_MAPS_HEIGHT, _MOST_ACROSS, _DAYS = 3.4, 9, 7
_KEY_WIDTH, _MOST_BELOW = 1.8, 32
_FADED = HATCHED | {"hatchcolor": "white", "hatch_linewidth": 1.6}  # grey lines alone vanish on a dark colour
_FAINTLY_HATCHED = HATCHED | {"hatchcolor": FAINT}
_MEANINGS = {
    "written": "An author counts once in a period, spread over the places where they posted.",
    "mentioned": "An author counts once in a period, spread over the places that they name. They need not be there.",
    "profile": "An author counts once in a period, for the place in their profile. Nothing checks that it is true.",
}
_HATCHED_WORDS = "Hatched", "leaves an empty area unhatched"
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
        self.of = self.terms["of"]
        self.is_named = self.of != "written"  # then nobody is spread, and every figure is evidence
        self.is_evidence = self.show in ("located", "change") or (self.show == "rate" and self.is_subset)
        self.is_evidence |= self.is_named and self.show != "share"
        self.noun = "authors" if self.is_named else "located authors"
        self.is_point = shapely.get_dimensions(areas.shapes) == 0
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
        if self.is_named and not self.is_released:  # an exact count of nobody is no lack of evidence
            hatched = hatched & (self["located"][:, periods].sum(axis=1) >= _NOBODY)
        return list(map(Shading, values, hatched, outlined))

    def _mean(self, periods: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which of them rest on too little evidence."""
        authors, located = self["authors"][:, periods], self["located"][:, periods]
        if self.is_released:
            errors = self["standard_error"][:, periods]
            error, draws = np.hypot.reduce(errors, axis=1), draws_in(errors[0, :, 0])
            hatched = self["measured"][:, periods].sum(axis=1) < noise_threshold(error.size, draws) * error
        else:
            hatched = located.sum(axis=1) < (_NOBODY if self.is_named else 1)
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


class Ground:
    """The areas in one projection, for maps that share a scale: polygons, and circles for those that are points."""

    def __init__(self, counts: Counts, projection: Projection, maps: list[Shading]) -> None:
        self.counts, self.projection, self.shapes = counts, projection, projection.project(counts.areas.shapes)
        seen = ~shapely.is_empty(self.shapes)
        self.paths = paths_of(self.shapes)
        order = np.argsort(-shapely.area(counts.areas.shapes), kind="stable")
        self.polygons = order[(seen & ~counts.is_point)[order]]  # larger first, so that one within another shows
        self.points = np.flatnonzero(seen & counts.is_point)
        self.most = max(np.nanmax(np.abs(shading.values[self.points]), initial=1e-9) for shading in maps)

    def _circles(self, shading: Shading) -> tuple[np.ndarray, np.ndarray]:
        """The points that have a figure, largest first, and their radii."""
        sizes = np.abs(shading.values[self.points]) * ~shading.hatched[self.points]
        order = np.argsort(-sizes, kind="stable")[: (sizes > 0).sum()]
        return self.points[order], radii(sizes[order], self.most, np.sqrt(self.projection.width) / 13)

    def marks(self, shading: Shading) -> np.ndarray:
        """Each area as it is drawn, in inches."""
        marks, (points, radius) = self.shapes.copy(), self._circles(shading)
        marks[points] = shapely.buffer(marks[points], radius)
        return marks

    def shade(self, map_: Map, shading: Shading, scale: Scale) -> None:
        """Fill, hatch and outline the areas."""
        shown, paths, fills = self.polygons, self.paths, scale.colour(shading.values)
        border = np.clip(self.projection.width / 10, 0.12, 0.35) / (1 if len(shown) < 1000 else 3)
        hatched, outlined = shown[shading.hatched[shown]], shown[shading.outlined[shown]]
        is_blank, meaning = np.isnan(shading.values), _hatching(self.counts)
        if self.projection.is_wide:  # blank areas recede, so that the coast and the few shaded ones can be seen
            map_.draw(paths[shown[is_blank[shown]]], facecolors="none", edgecolors=FAINT, linewidths=border / 1.5)
            shown = shown[~is_blank[shown]]
        map_.draw(paths[shown], facecolors=fills[shown], edgecolors=BORDER, linewidths=border)
        map_.mark(paths[hatched[~is_blank[hatched]]], meaning, **_FADED)
        map_.mark(paths[hatched], meaning, **(_FAINTLY_HATCHED if self.projection.is_wide else HATCHED))
        map_.borders()
        # The outline goes round a second coat, so that it cannot cover a small area's colour.
        points, radius = self._circles(shading)
        rings = shapely.buffer(self.shapes[points], radius + 0.01)[shading.outlined[points]]
        standing_out = [*paths[outlined], *paths_of(rings)]
        map_.mark(standing_out, "Stands out from like periods", edgecolor=scale.accent, linewidth=1.3)
        map_.draw(paths[outlined], facecolors=fills[outlined], edgecolors=BORDER, linewidths=border)
        centres = shapely.get_coordinates(self.shapes[points])
        map_.circles(centres, radius, facecolors=fills[points], edgecolors=INK, linewidths=border)


def pages(rows: pl.DataFrame, areas: Areas, wording: Wording, show: str | None = None) -> Iterator[Page]:
    """Draw rows of `counts`, or of `area_counts` joined with `count_releases`."""
    counts = Counts(rows, areas, show)
    if counts.show == "change" and not rows["change"].count():
        raise PgentError("These counts have no like periods to compare with, so there is no change to show.")
    periods, overview = counts.periods, counts.maps(counts.summarised)
    view, beyond = _view(counts, overview)
    when = f"{dates(periods['start'][0], periods['until'][-1])}, by {counts.period_name}"
    when = when if len(periods) > 1 else _describe(counts, 0)
    who = _who(counts.terms["topic"], counts.terms["label_column"], counts.of)
    wording = wording._replace(city=wording.city or region_title(counts.terms.get("region")))
    each = [counts.maps([period]) for period in range(len(periods))] if len(periods) > 1 else []
    for number, sheet in enumerate(_sheets(len(counts.labels), len(each))):
        page = Page(wording, who, when + f". {who}" * bool(wording.title), view)
        if not number:
            _draw_overview(page, counts, view, overview, each)
        if sheet:
            _draw_periods(page, counts, view, each, sheet)
        source = wording.credit or (not areas.unit and f"Areas: {areas.name}.") or None
        base = Projection.in_row(view, 1).credit or (f"Towns: {towns.CREDIT}." if areas.unit else None)
        page.footer([*_notes(counts), beyond], ["Map and estimates: P-GENT.", source, base])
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
    has_key = across == 1 and not (is_hexagons or projection.is_wide or counts.is_point.any())
    has_key_beside = has_key and projection.width <= WIDTH - _KEY_WIDTH
    if across == 1 and not has_key_beside:
        projection = Projection.around(view, WIDTH, tallest)
    is_partial = counts.periods["partial"][counts.summarised[0]]
    panels = [
        Panel(label or "", _summary(counts, index, overview[index]), is_partial)
        for index, label in enumerate(counts.labels)
    ]
    top, ground = page.y, Ground(counts, projection, overview)
    for map_, shading in zip(lay_out(page, projection, across, panels), overview, strict=True):
        ground.shade(map_, shading, scale)
        labels, fills, highest = Labels(map_), scale.colour(shading.values), shading.highest()
        marks = ground.marks(shading)
        labels.keep_clear = marks[shading.highest(_NAMED_FIRST)]
        if projection.is_wide or counts.is_point.any():
            named = shading.highest(0 if is_hexagons else _NAMED_ON_WIDE if across == 1 else MOST_INSISTED)
            labels.name_marks(_brief(names[named]), marks[named], fills[named])
            labels.name_towns()
            continue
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


def _brief(names: np.ndarray) -> list[str]:
    """`Harris, Texas` as `Harris`, unless another on the map has that name."""
    stems = [name.partition(", ")[0] for name in names]
    return [stem if stems.count(stem) == 1 else name for name, stem in zip(names, stems, strict=True)]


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
    ground = Ground(counts, projection, [shading for labels in each for shading in labels])
    for label, periods in sheet.items():
        page.paragraph(": ".join(filter(None, [title, counts.labels[label]])), 8, weight="bold")
        panels = []
        for index in periods:
            start, until, is_partial = counts.periods.row(index)
            heading = f"{start.day} {start:{_BRIEFLY[period]}}" if is_brief else describe(period, start, until)
            has_unplaced = counts.is_evidence and not counts.is_named and counts.show != "change"
            note = f"+ {counts.unplaced[label, index]:,.0f} unplaced" * has_unplaced
            panels.append(Panel(heading + " (part)" * is_partial, note, is_partial))
        for map_, index in zip(lay_out(page, projection, across, panels), periods, strict=True):
            ground.shade(map_, each[index][label], scale)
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
    everyone = _rounded(counts.with_outside("authors")[label, periods].sum(axis=1).mean())
    average = f" in an average {counts.period_name}" * (len(periods) > 1)
    if counts.is_named:
        coarser = _rounded(counts.with_outside("coarser")[label, periods, -1].mean())
        return f"{highest} Naming only a larger place, and not on the map: {coarser} of {everyone} authors{average}."
    fate = "not on the map" if counts.is_evidence else "spread by the usual pattern"
    unplaced = _rounded(counts.unplaced[label, periods].mean())
    return f"{highest} Unplaced, and {fate}: {unplaced} of {everyone} authors{average}."


def _rounded(value: float) -> str:
    """Whole numbers from 10 on, and two digits below."""
    return f"{value:,.0f}" if abs(value) >= 10 else f"{round(value, 6):.2g}"


def _describe(counts: Counts, index: int) -> str:
    start, until, is_partial = counts.periods.row(index)
    return describe(counts.terms["period"], start, until) + " (only part of it is covered)" * is_partial


def _who(topic: str | None, label_column: str | None, of: str) -> str:
    by = f", {BY_WHAT[of]}" + f" and by {label_column}" * bool(label_column)
    if not topic:
        return f"Authors{by}"
    entries = topic.split(", ")
    wanted = ", ".join(entry for entry in entries if not entry.startswith("-"))
    ruled_out = " or ".join(entry[1:] for entry in entries if entry.startswith("-"))
    but_not = f", but not {ruled_out}" * bool(ruled_out)
    return f"Authors who mention {' or '.join(wanted.rsplit(', ', 1))}{but_not}{by}"


def _legend(counts: Counts) -> str:
    kind = "" if counts.is_named else "located " if counts.is_evidence else "estimated "
    who = f"{kind}authors who {DID[counts.of]}"
    legend = {
        "change": f"change in {who}",
        "share": f"share of the {who} (%)",
        "rate": f"{who}, per 1,000 {counts.terms['per']}",
    }.get(counts.show, who)
    return legend[0].upper() + legend[1:]


def _hatching(counts: Counts) -> str:
    if counts.show == "change":
        return "Too small to tell from chance"
    if counts.show == "share":
        few = f"under {FEWEST_LOCATED} {counts.noun} or {FEWEST_IN_ALL} in all"
        return f"Within the noise, or {few}" if counts.is_released else few.capitalize()
    if counts.is_named and not counts.is_released:
        return "No rate"
    no_rate = ", or no rate" * (counts.show == "rate")
    return ("Within the noise" if counts.is_released else "Under one author located in all") + no_rate


def _notes(counts: Counts) -> list[str]:
    notes = [_MEANINGS[counts.of]]
    if counts.is_point.any():
        notes += ["A circle stands for a place without an outline, and its area goes with its figure."]
        if counts.is_released or counts.show in ("change", "share", "rate"):
            notes += [f"Left without a circle: {_hatching(counts).lower()}."]
    if counts.is_named:
        notes += ["A name counts at its own scale: a state's counts for none of its parts."]
    elif counts.is_evidence:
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
    if (share := outside[-1] / (outside.sum() or 1)) >= 0.005 and not counts.is_named:
        notes += [f"{share:.0%} of the {'located ' * counts.is_evidence}authors are in none of the areas."]
    if counts.is_released:
        epsilons = counts.rows["release", "epsilon"].unique()["epsilon"]
        together = f"these {len(epsilons)} releases together"
        scope = together if len(epsilons) > 1 else "the whole release, with all its periods"
        notes += [f"Differentially private for adding or removing one author, with ε = {epsilons.sum():g} for {scope}."]
        errors = counts["standard_error"] * counts["cap_factor"]
        least = _rounded(noise_threshold(errors[:, 0].size) * errors.max())
        hidden, escapes = ("Blank", "shows an empty area") if counts.is_point.all() else _HATCHED_WORDS
        notes += [f"{hidden} does not mean empty: noise can hide up to about {least} {counts.noun} in a period."]
        notes += [f"It {escapes} on at most one map in twenty."]
    return notes


def _view(counts: Counts, overview: list[Shading]) -> tuple[Edges, str]:
    """The frame, and a note of what lies beyond it.

    A city's has all the areas, unless nearly everybody, and each of the highest areas, is in a quarter of their extent.
    """
    authors, shapes = counts["authors"].sum(axis=(0, 1)), counts.areas.shapes
    if view := geography.frame_of_counts(counts.rows, pl.Series(counts.areas.names), shapes):
        beyond = authors[shapely.is_empty(geography.clipped(shapes, view))].sum() / (authors.sum() or 1)
        return view, f"Areas beyond the frame have {beyond:.0%} of all the areas' authors." * int(beyond >= 0.005)
    densest = np.argsort(-authors / shapely.area(shapes))
    kept = densest[: np.searchsorted(np.cumsum(authors[densest]), _IN_VIEW * authors.sum()) + 1]
    highest = np.concatenate([shading.highest() for shading in overview])
    whole = shapely.total_bounds(shapes)
    core = shapely.total_bounds([*shapes[kept], *shapely.point_on_surface(shapes[highest])])
    is_cropped = bool(len(kept) > 3 and np.prod(core[2:] - core[:2]) < np.prod(whole[2:] - whole[:2]) / 4)
    return tuple(core if is_cropped else whole), "Thinly peopled areas lie beyond the frame." * is_cropped
