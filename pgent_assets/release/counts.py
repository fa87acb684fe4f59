"""Propose a release of counts: its series, areas and periods. Crowd and topic maps are counts on a grid."""

import datetime as dt
import itertools
from collections.abc import Collection
from dataclasses import replace

from pgent_assets.counts import inputs
from pgent_assets.home import input_state
from pgent_assets.home.store import Store
from pgent_assets.release import count_preview
from pgent_assets.release.count_release import CountRelease
from pgent_assets.release.defaults import public_busy_boxes, public_city, public_dates
from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog.counts import H3, RELEASED_PERIODS, RELEASED_SHAPES
from pgent_lib.catalog.heatmaps import HEATMAPS
from pgent_lib.catalog.table import EDGES
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.counts import periods as calendar
from pgent_lib.counts.areas import Areas, h3_level_of
from pgent_lib.counts.contributions import require_size
from pgent_lib.counts.mechanism import Plan
from pgent_lib.counts.query import ReleaseQuery
from pgent_lib.counts.units import PLURALS
from pgent_lib.heatmap.grid import Grid, crowd_side
from pgent_lib.heatmap.series import CrowdSeries
from pgent_lib.places.regions import region_in_force
from pgent_lib.settings import CitySettings


def propose(store: Store, query: ReleaseQuery) -> Proposal:
    """Propose counts for the closed periods that the series has not released yet."""
    query = inputs.settled(store, query)
    polygons = inputs.polygons_of(store, query)
    if polygons and polygons.name == query.by and (level := h3_level_of(polygons)) is not None:
        # Exact counts lay their cells over the geotags, so a stored set of cells is laid anew.
        query, polygons = query.model_copy(update={"by": f"{H3}{level}"}), None
    city = public_city(store, None if query.counts_names else polygons)
    # Sorted, since a region that was found lists its parts by their exact numbers of authors.
    region = sorted(region_in_force(store.settings.model_copy(update={"city": city}))) if query.counts_names else []
    areas = inputs.areas_in(
        query, polygons, city.bbox, lambda: public_busy_boxes(store, input_state.city_places(store), city.area), region
    )
    days = _closed_dates(store, query, city)
    # Which cells and units are listed can change with the gazetteer, so they are known by their size and region.
    laid = query.h3_resolution or query.unit
    counted = query.of, "; ".join([laid, *region]) if laid else areas.digest(), query.period, query.topic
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
                f"The name {query.name!r} belongs to released counts with other areas, or another --of, period, "
                "topic or labels. Choose another --name."
            )
        name = _free_name(query.name or _plain_name(query, areas), query, days, set(known["name"]))
    periods = _new_periods(query, days, calendar.periods_in(released), city)
    return _proposal(CountRelease(store, query, name, series, city, areas, days, periods, region))


def propose_map(store: Store, stated: CrowdSeries) -> Proposal:
    """Propose maps for the closed periods that have none of this name. The default grid is the series' latest."""
    query = inputs.settled(store, ReleaseQuery(by="grid", of="written", **stated.model_dump(exclude={"bbox", "cells"})))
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
    return _proposal(CountRelease(store, query, name, series, city, grid.areas(), days, periods, grid=grid))


def _proposal(release: CountRelease) -> Proposal:
    query, areas = release.query, release.areas
    require_size(len(areas), len(release.periods), max(len(query.label_values), 1))
    return Proposal(
        subject=count_preview.subject(release),
        periods=release.periods,
        zone=release.city.zone,
        box=release.grid.box if release.grid else release.city.bbox,
        review=lambda _: count_preview.review(release),
        measure=lambda _: release.measure(),
        epsilon=query.epsilon,
        guarantee="author",
        inputs=count_preview.public_inputs(release),
        series=release.name,
        areas=None if (areas.are_cells or areas.unit) and not query.save_as else areas,
    )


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
    what = PLURALS[areas.unit] if areas.unit else areas.name
    what += {"mentioned": " mentioned", "profile": " in profiles"}.get(query.of or "", "")
    return f"{what} {when}" + f", topic {query.topic_text}" * bool(query.topic) + ", by label" * bool(query.labels)


def _free_name(name: str, query: ReleaseQuery, days: tuple[dt.date, dt.date], taken: Collection[str]) -> str:
    """A name that is taken gets the dates, for a series of one period, or else a number."""
    dated = [f"{name}, {days[0]} to {days[1]}"] * (query.period == "all")
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(choice for choice in itertools.chain([name], dated, numbered) if choice not in taken)
