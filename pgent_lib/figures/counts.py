"""Decide what a figure of exact or released counts shades, hatches and says."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl
import shapely

from pgent_lib.core.boxes import Edges
from pgent_lib.core.errors import PgentError
from pgent_lib.counts.areas import Areas
from pgent_lib.counts.change import STANDS_OUT
from pgent_lib.counts.periods import dates, describe
from pgent_lib.figures import choose_shown, choropleth
from pgent_lib.figures.choropleth import Choropleth, Section, Shading
from pgent_lib.figures.landmarks import towns_in
from pgent_lib.figures.page import Page, Wording, guarantee
from pgent_lib.privacy.noise import noise_threshold

FEWEST_LOCATED, FEWEST_IN_ALL = 3, 5  # the authors that a share needs
_IN_VIEW = 0.97  # of the authors, when most of the ground is all but empty
_LEGENDS = {
    "authors": "Estimated authors (people)",
    "located": "Located authors (people)",
    "change": "Change in located authors (people)",
    "share": "Estimated share of the area's authors (%)",
}
_BRIEFLY = {"slot": "%b, %H:%M", "day": "%b, %a", "week": "%b %Y"}
_PERIODS = {"slot": "four-hour slot", "day": "day", "week": "week", "all": "period"}


class Counts:
    """Rows of `counts`, or of `area_counts` with their terms, as arrays by label, period and area."""

    def __init__(self, rows: pl.DataFrame, areas: Areas, show: str | None) -> None:
        self.areas, self.terms = areas, rows.row(0, named=True)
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
        """The last area stands for the row that has none."""
        if column not in self._arrays:
            values = self.rows[column].fill_null(0).to_numpy()
            self._arrays[column] = values.reshape(len(self.labels), len(self.periods), -1)
        return self._arrays[column]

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
        is_partial = self.periods["partial"][periods].any()
        return [
            Shading(label or "", values[index], hatched[index], outlined[index], is_partial)
            for index, label in enumerate(self.labels)
        ]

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
    """`rows` has the columns of `counts`. Released ones have those of `area_counts` and `count_releases`."""
    counts = Counts(rows, areas, show)
    if counts.show == "change" and not rows["change"].count():
        raise PgentError("These counts have no like periods to compare with, so there is no change to show.")
    overview, periods = _overview(counts), counts.periods
    view, is_cropped = _view(counts, overview)
    if len(periods) == 1:
        when = _describe(counts, 0)
    else:
        when = f"{dates(periods['start'][0], periods['until'][-1])}, by {_PERIODS[counts.terms['period']]}"
    who = _who(counts.terms["topic"], counts.terms["label_column"])
    caption = wording.caption(
        who,
        when + f". {who}" * bool(wording.title and counts.is_subset),
        _notes(counts) + " Thinly peopled areas lie beyond the frame." * is_cropped,
        f"Map and estimates: P-GENT. {wording.credit or f'Areas: {areas.name}.'}",
        view,
    )
    is_hexagons = rows["area"].str.contains("^8[0-9a-f]{14}$").all()
    return choropleth.pages(
        Choropleth(
            caption,
            areas,
            overview,
            _each_period(counts) if len(periods) > 1 else [],
            _legend(counts),
            _hatching(counts),
            "Stands out from like periods",
            counts.show == "change",
            view,
            towns_in(view) if is_hexagons else None,
        )
    )


def _overview(counts: Counts) -> Section:
    periods, word = counts.summarised, _PERIODS[counts.terms["period"]]
    several = f"the {len(periods):,} {'whole ' * (len(periods) < len(counts.periods))}{word}s"
    if len(periods) == 1:
        heading, average = _describe(counts, periods[0]) * (len(counts.periods) > 1), ""
    else:
        summaries = {"change": "The largest change in each area, over", "share": "Share over"}
        heading, average = f"{summaries.get(counts.show, 'Mean of')} {several}", f" in an average {word}"
    unplaced = counts.unplaced()[:, periods].mean(axis=1)
    everyone = counts.with_outside("authors")[:, periods].sum(axis=2).mean(axis=1)
    fate = "Unplaced, and not on the map" if counts.is_evidence else "Unplaced, and spread by the usual pattern"
    notes = (
        f"{fate}: {choropleth.rounded(some)} of {choropleth.rounded(total)} authors{average}."
        for some, total in zip(unplaced, everyone, strict=True)
    )
    return Section(heading, [own._replace(note=note) for own, note in zip(counts.maps(periods), notes, strict=True)])


def _each_period(counts: Counts) -> list[Section]:
    """A section for each label."""
    period, unplaced = counts.terms["period"], counts.unplaced()
    is_brief = len(counts.periods) > 4 and period != "all"  # the subtitle has the rest
    each = f"Each {_PERIODS[period]}" + ", from its Monday" * (period == "week" and is_brief)
    sections = [Section(f"{each}: {label}" if label else each, []) for label in counts.labels]
    for index, (start, until, is_partial) in enumerate(counts.periods.rows()):
        heading = f"{start.day} {start:{_BRIEFLY[period]}}" if is_brief else describe(period, start, until)
        for section, shading, some in zip(sections, counts.maps([index]), unplaced[:, index], strict=True):
            note = f"+ {some:,.0f} unplaced" * (counts.is_evidence and counts.show != "change")
            section.maps.append(shading._replace(heading=heading + " (part)" * is_partial, note=note))
    return sections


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


def _notes(counts: Counts) -> str:
    rows = counts.rows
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
        notes += [guarantee(rows["release", "epsilon"].unique()["epsilon"].to_list())]
        errors = counts["standard_error"] * counts["cap_factor"]
        least = choropleth.rounded(noise_threshold(errors[:, 0].size) * errors.max())
        notes += [f"Hatched does not mean empty: noise can hide up to about {least} located authors in a period."]
        notes += ["It leaves an empty area unhatched on at most one map in twenty."]
    return " ".join(notes)


def _view(counts: Counts, overview: Section) -> tuple[Edges, bool]:
    """All the areas, unless nearly everybody, and each of the highest areas, is in a quarter of their extent."""
    authors, shapes = counts["authors"].sum(axis=(0, 1)), counts.areas.shapes
    densest = np.argsort(-authors / shapely.area(shapes))
    kept = densest[: np.searchsorted(np.cumsum(authors[densest]), _IN_VIEW * authors.sum()) + 1]
    highest = np.concatenate([shading.highest() for shading in overview.maps])
    whole = shapely.total_bounds(shapes)
    core = shapely.total_bounds([*shapes[kept], *shapely.point_on_surface(shapes[highest])])
    is_cropped = bool(len(kept) > 3 and np.prod(core[2:] - core[:2]) < np.prod(whole[2:] - whole[:2]) / 4)
    return tuple(core if is_cropped else whole), is_cropped
