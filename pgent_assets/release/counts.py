"""The release of counts by area. Crowd and topic maps are counts on a grid, and take the same path."""

import datetime as dt
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import shapely

from pgent_assets.counts import inputs
from pgent_assets.home import input_state, rollback_check
from pgent_assets.home.store import Store
from pgent_assets.planning import not_places
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release import accounts
from pgent_assets.release.defaults import EDGE_AUTHORS, is_city_inferred, public_busy_boxes, public_city, public_dates
from pgent_assets.release.proposal import Proposal, Review
from pgent_lib.catalog.counts import H3, RELEASED_COUNTS, RELEASED_PERIODS, RELEASED_SHAPES
from pgent_lib.catalog.heatmaps import HEATMAPS
from pgent_lib.catalog.table import EDGES, Table
from pgent_lib.core import slots
from pgent_lib.core.boxes import spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.core.posts import slot_number
from pgent_lib.counts import periods as calendar
from pgent_lib.counts.areas import Areas, expected_hexagons, h3_level_of, hexagons
from pgent_lib.counts.contributions import Contributions, contributions_of, require_size
from pgent_lib.counts.denoising import PublicInputs, released_counts
from pgent_lib.counts.evidence import OWN_COLUMNS, Evidence, from_own_posts, select_posts
from pgent_lib.counts.mechanism import UNIT, Plan, Statistics, add_noise, exact_statistics
from pgent_lib.counts.prior import Ground, GroundByArea
from pgent_lib.counts.query import ReleaseQuery
from pgent_lib.counts.topics import about_entries
from pgent_lib.filters.geotag_filter import POINT
from pgent_lib.heatmap.grid import Grid, crowd_side
from pgent_lib.heatmap.series import CrowdSeries
from pgent_lib.privacy import terms
from pgent_lib.reading.label_files import Labels
from pgent_lib.settings import CitySettings

USABLE = 3  # a typical count of this many standard errors
_MOST_LISTED = 3


def propose(store: Store, query: ReleaseQuery) -> Proposal:
    """Propose counts for the closed periods that the series has not released yet."""
    polygons = inputs.polygons_of(store, query)
    if polygons and polygons.name == query.by and (level := h3_level_of(polygons)) is not None:
        # Exact counts lay their cells over the geotags, so a stored set of cells is laid anew.
        query, polygons = query.model_copy(update={"by": f"{H3}{level}"}), None
    city = public_city(store, polygons)
    areas = inputs.areas_in(
        query, polygons, city.area, lambda: public_busy_boxes(store, input_state.city_places(store), city.area)
    )
    days = _closed_dates(store, query, city)
    # Which hexagons are counted can change with the gazetteer, so they are known by their size.
    counted = "written", query.h3_resolution or areas.digest(), query.period, query.topic
    labels = (query.label_column or "").lower(), [value.lower() for value in query.label_values]
    series = fingerprint_of(*counted, *labels, query.period == "all" and str(days))
    known = store.frame(f"FROM {RELEASED_PERIODS} WHERE cells IS NULL")
    released = known.filter(series=series)
    if len(released):
        name, stored = released["name"][0], store.frame(f"FROM {RELEASED_SHAPES} WHERE series = $series", series=series)
        if stored["area"].sort().to_list() != areas.names:  # the file has renamed its areas since
            areas = replace(Areas.from_frame(released["area_set"][0], stored), are_cells=areas.are_cells)
    else:
        is_other_dates = query.period == "all" and known.filter(name=query.name or "", period="all").height
        if query.name in known["name"] and not is_other_dates:
            raise PgentError(
                f"The name {query.name!r} belongs to released counts with other areas, another period, topic or "
                "labels. Choose another --name."
            )
        name = _free_name(query.name or _plain_name(query, areas), query, days, set(known["name"]))
    periods = _new_periods(query, days, calendar.periods_in(released), city)
    return _Release(store, query, name, series, city, areas, days, periods).proposal()


def propose_map(store: Store, stated: CrowdSeries) -> Proposal:
    """Propose maps for the closed periods that have none of this name. The default grid is the series' latest."""
    query = ReleaseQuery(by="grid", **stated.model_dump(exclude={"bbox", "cells"}))
    city = public_city(store, stated.bbox)
    name = query.name or (f"topic {query.topic_text}" if query.topic else "crowd")
    days = _closed_dates(store, query, city)
    maps = store.frame(f"FROM ({HEATMAPS.source}) WHERE period = $period", period=query.period).rename(
        {"slot": "start"}
    )
    if query.period == "all":
        same = maps.filter([own == calendar.span_of(*days) for own in calendar.periods_in(maps)])
        name = _free_name(name, query, days, set(maps["name"]) - set(same["name"]))
    periods = _new_periods(query, days, calendar.periods_in(maps.filter(name=name)), city)
    latest = store.rows(
        f"""SELECT ({", ".join(EDGES)}), cells FROM {RELEASED_PERIODS}
        WHERE name = $name AND cells IS NOT NULL ORDER BY release DESC""",
        name=name,
    )
    box, side = latest[0] if latest else (None, None)
    box = stated.bbox or box or next(public_busy_boxes(store, input_state.city_places(store), city.area))
    per_unit = query.epsilon / Plan(query.epsilon, max(len(periods), 1), groups=1).cap
    grid = Grid(box, stated.cells or side or crowd_side(per_unit, has_topic=bool(query.topic)))
    series = fingerprint_of("written", name, grid.box, grid.side, query.period, query.topic)
    return _Release(store, query, name, series, city, grid.areas(), days, periods, grid).proposal()


def _closed_dates(store: Store, query: ReleaseQuery, city: CitySettings) -> tuple[dt.date, dt.date]:
    """Without a last date, a release ends with the last whole day at the latest."""
    first, last = public_dates(store, query)
    yesterday = calendar.day_of(_now(city)) - dt.timedelta(1)
    return first, last if query.last_day or query.period == "slot" else max(min(last, yesterday), first)


def _now(city: CitySettings) -> int:
    return slots.number_at(dt.datetime.now(dt.UTC), city.zone)


def _new_periods(
    query: ReleaseQuery, days: tuple[dt.date, dt.date], released: list[range], city: CitySettings
) -> list[range]:
    now, taken = _now(city), {period.start for period in released}
    asked = calendar.periods_between(query.period, *days)
    return [period for period in asked if period.stop <= now and period.start not in taken]


def _plain_name(query: ReleaseQuery, areas: Areas) -> str:
    when = f"by {query.period}"
    if query.period == "all":
        ends = (("from", query.first_day), ("to", query.last_day))
        when = " ".join(f"{word} {day}" for word, day in ends if day) or "in all"
    return (
        f"{areas.name} {when}" + f", topic {query.topic_text}" * bool(query.topic) + ", by label" * bool(query.labels)
    )


def _free_name(name: str, query: ReleaseQuery, days: tuple[dt.date, dt.date], taken: Collection[str]) -> str:
    """A name that is taken gets the dates, for a series of one period, or else a number."""
    dated = [f"{name}, {days[0]} to {days[1]}"] * (query.period == "all")
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(choice for choice in itertools.chain([name], dated, numbered) if choice not in taken)


@dataclass
class _Release:
    """Its fields are the public inputs. The posts are read only once it is known that the budget allows it."""

    store: Store
    query: ReleaseQuery
    name: str
    series: str
    city: CitySettings
    areas: Areas
    days: tuple[dt.date, dt.date]
    periods: list[range]
    grid: Grid | None = None

    def proposal(self) -> Proposal:
        query, labels = self.query, len(self.query.label_values)
        require_size(len(self.areas), len(self.periods), max(labels, 1))
        who = "authors" + f" who mention {query.topic_text}" * bool(query.topic)
        who += f", labelled {' or '.join(query.label_values)}," * bool(labels)
        kind, where = ("Maps", "cells") if self.grid else ("Counts", "areas")
        when = "all dates together" if query.period == "all" else f"each {query.period}"
        return Proposal(
            subject=f'{kind} named "{self.name}": {who} in {len(self.areas):,} {where}, for {when}',
            periods=self.periods,
            zone=self.city.zone,
            box=self.grid.box if self.grid else self.city.area,
            review=lambda _: self._review(),
            measure=lambda _: self._measure(),
            epsilon=query.epsilon,
            guarantee="author",
            inputs=self._inputs(),
            series=self.name,
            areas=None if self.areas.are_cells and not query.save_as else self.areas,
        )

    def _inputs(self) -> str:
        """The release's own terms."""
        query, listed = self.query, self.store.settings.not_places
        said = (
            f"Epsilon {query.epsilon:g}, dates {self.days[0]} to {self.days[1]}, box {spelled(self.city.area)}, time "
            f"zone {self.city.zone}, {len(listed.town_tags)} points listed as town tags and "
            f"{len(listed.venues)} as venues."
        )
        return " ".join(filter(None, [said, self._about_defaults, query.labels and terms.LABELS]))

    @cached_property
    def _about_defaults(self) -> str | None:
        by_geotags = self.areas.are_cells and not len(input_state.city_places(self.store))
        defaults = {
            "the city's box, with its time zone": is_city_inferred(self.store),
            "the first date": not self.query.first_day,
            "the last date": not self.query.last_day,
            "the extent of the cells, unless it was stated": by_geotags,
        }
        if taken := [name for name, is_default in defaults.items() if is_default]:
            return (
                f"The archive gave {'; '.join(taken)}. That lies outside the guarantee: no edge rests on fewer than "
                f"{EDGE_AUTHORS} authors, but one more author can move it."
            )
        return None

    @cached_property
    def _labels(self) -> tuple[Labels | None, str | None]:
        return inputs.labels_of(self.store, self.query)

    @cached_property
    def _evidence(self) -> Evidence:
        store, query = self.store, self.query
        first, stop = (slots.name_of(slot, self.city.zone) for slot in (self.periods[0].start, self.periods[-1].stop))
        posts = inputs.read_posts(store, OWN_COLUMNS, "slot >= $first AND slot < $stop", first=first, stop=stop)
        posts = posts.filter(calendar.period_of(posts.select(slot_number()).to_series(), self.periods) >= 0)
        selection = select_posts(posts, query.topic, self._labels[0], query.label_values)
        settings = store.settings.model_copy(update={"city": self.city})
        people = accounts.with_account(posts.select("user_id"), accounts.paired(store))["account"]
        return from_own_posts(posts, people, selection, input_state.city_places(store), settings)

    def _plan(self, periods: Sequence[range]) -> Plan:
        return Plan(self.query.epsilon, len(periods), self._evidence.selection.groups, needs_prior=not self.grid)

    @cached_property
    def _exact(self) -> tuple[Contributions, Statistics[np.ndarray]]:
        contributions = contributions_of(self._evidence, self.areas, self.periods)
        return contributions, exact_statistics(self._evidence, contributions, self._plan(self.periods))

    def _measure(self) -> Iterator[tuple[Table, pl.DataFrame]]:
        store, query, plan, labels = self.store, self.query, self._plan(self.periods), self._labels[0]
        noisy = add_noise(self._exact[1], plan)

        # From here on, nothing but the noisy statistics and the public inputs.
        partial = calendar.are_partial(self.periods, calendar.span_of(*self.days))
        ground = GroundByArea(Ground(input_state.city_places(store), self.city.area), self.areas)
        values: Sequence[str | None] = [*query.label_values] or [None]
        public = PublicInputs(self.periods, partial, values, self.areas, query.per, ground, self.city.zone)
        earlier = store.frame(
            f"""SELECT start, until, partial, posted, label, located FROM {RELEASED_COUNTS} JOIN {RELEASED_PERIODS}
            USING (series, start) WHERE series = $series ORDER BY start, area NULLS LAST""",
            series=self.series,
        )
        counts, posted = released_counts(noisy, plan, public, earlier)
        stated: dict[str, Any] = {"name": self.name, "series": self.series, "period": query.period}
        stated |= {"topic": query.topic_text, "area_set": self.areas.name, "per": query.per, "of": "written"}
        stated |= {"label_column": labels and labels.column, "epsilon": query.epsilon, "sensitivity": plan.cap}
        stated |= {"release": rollback_check.public_releases(store) + 1}
        if self.grid:
            stated |= dict(zip(EDGES, self.grid.box, strict=True), cells=self.grid.side)
        periods = calendar.bounds_of(self.periods, self.city.zone).with_columns(partial=partial, posted=posted.round(3))
        shapes = self.areas.to_frame().hstack(pl.DataFrame(shapely.bounds(self.areas.shapes), EDGES, orient="row"))
        for table, rows in ((RELEASED_PERIODS, periods), (RELEASED_COUNTS, counts), (RELEASED_SHAPES, shapes)):
            if table is not RELEASED_SHAPES or earlier.is_empty():
                constants = (pl.lit(value).alias(name) for name, value in stated.items() if name not in rows)
                yield table, table.completed(rows.with_columns(constants))

    def _review(self) -> Review:
        found, (contributions, exact) = self._evidence.authors_by_entry(self.periods), self._exact
        error, typical = self._error(contributions, exact, self.periods)
        lines = {
            "Defaults": self._about_defaults,
            "In part": self._about_partial_periods(),
            "Overlaps": self.areas.about_overlaps(),
            "Topic": about_entries(found),
            "Labels": self._labels[1],
            "Authors": f"{len(np.unique(contributions.author)):,}; each weighs at most 1 in a period, and "
            f"{self._plan(self.periods).cap} in all",
            "Error": f"about {error:.2g} authors in each count"
            + (
                f", or {error / typical:.0%} of a typical one, which is {typical:,.1f} located authors"
                if typical
                else ""
            ),
            "Too fine": 0 < typical < USABLE * error and f"most counts will be lost in the noise. {self._remedies()}",
            "Town tags": self._about_piles(),
        }
        mistakes = []
        if found and not any(authors for entry, authors in found.items() if not entry.startswith("-")):
            mistakes = ["Nobody mentions the topic. Check its spelling, or end a word with * for all its forms."]
        elif self.query.labels and not (contributions.group < len(self.query.label_values)).any():
            mistakes = ["No post on those dates has one of the labels. Check their ids and --label-values."]
        elif not typical:
            where = "the box. Check --bbox WEST,SOUTH,EAST,NORTH, its signs" if self.grid else "any area. Check --by"
            mistakes = [f"Nobody is in {where}, and the dates."]
        return Review({label: line for label, line in lines.items() if line}, mistakes)

    def _error(
        self, contributions: Contributions, exact: Statistics[np.ndarray], periods: Sequence[range]
    ) -> tuple[float, float]:
        """The noise, and the count that half of the located reach, both with the cap made up for."""
        labels = len(self._evidence.selection.labels)
        sums, weight = exact.sums[:, :labels] / UNIT, contributions.weight[contributions.group < labels].sum()
        factor, counts = weight / sums.sum() if sums.any() else 1, sums[..., :-2].ravel()
        typical = np.quantile(counts, 0.5, weights=counts, method="inverted_cdf") if counts.any() else 0
        return self._plan(periods).standard_errors.sums * factor, float(typical * factor)

    def _remedies(self) -> str:
        """The shortest longer period and the finest hexagons that would give a usable error."""

        def usable(choices: dict[str, tuple[Areas, list[range]]]) -> Iterator[str]:
            for words, (areas, periods) in choices.items():
                contributions = contributions_of(self._evidence, areas, periods)
                exact = exact_statistics(self._evidence, contributions, self._plan(periods))
                error, typical = self._error(contributions, exact, periods)
                if typical >= USABLE * error:
                    yield f"{words} ({error / typical:.0%})"
                    return

        names, box = calendar.PERIODS, self.areas.box
        longer = {
            f"--period {name}": (self.areas, calendar.periods_between(name, *self.days))
            for name in names[names.index(self.query.period) + 1 :]
        }
        larger = {
            f"larger areas, such as --by h3:{level}": (hexagons(level, box), self.periods)
            for level in (7, 6, 5)
            if not self.grid and expected_hexagons(level, box) < len(self.areas)
        }
        if ways := [*usable(longer), *usable(larger), *["fewer --cells"] * bool(self.grid)]:
            return f"For a usable error take {', or '.join(ways)}."
        return "It takes more authors or a larger epsilon."

    def _about_partial_periods(self) -> str | None:
        timeline, day, partial = Timeline(self.store), slots.SLOTS_PER_DAY, []
        for period, bounds in zip(self.periods, calendar.bounds_of(self.periods, self.city.zone).rows(), strict=True):
            days = [timeline.count("posts", range(first, min(first + day, period.stop))) for first in period[::day]]
            if not all(days):
                covered = f"posts on {sum(map(bool, days))} of its {len(days)} days" if any(days) else "no post"
                partial.append(f"{calendar.describe(self.query.period, *bounds)} ({covered})")
        if not partial:
            return None
        listed = partial if len(partial) <= _MOST_LISTED else [*partial[:2], f"{len(partial) - 3:,} more", partial[-1]]
        return (
            f"the archive covers these periods only in part, and later posts will not change them: {'; '.join(listed)}"
        )

    def _about_piles(self) -> str | None:
        """The town tags that other authors' posts gave away, and that the release therefore takes for places."""
        points = self._evidence.geotags.select(POINT.alias("point"), "author")
        crowded = points.unique().group_by("point").len().filter(pl.col("len") >= EDGE_AUTHORS)
        if crowded.is_empty():
            return None
        piles = not_places.listed(self.store).join(crowded, "point").sort("len", descending=True).head(_MOST_LISTED)
        options = " ".join(f"--town-tag {lat:.4f},{lon:.4f}" for lat, lon in piles["lat", "lon"].rows())
        return options and f"large piles that look like town tags are counted. To list them: pgent not-places {options}"
