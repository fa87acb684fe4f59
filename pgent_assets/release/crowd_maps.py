"""The release of crowd and topic maps: counts on a grid, stored as maps."""

from pgent_assets.counting.archive import Archive
from pgent_assets.counting.area_sets import busy_parts
from pgent_assets.home.store import Store
from pgent_assets.release import maps
from pgent_assets.release.authors import review_authors
from pgent_assets.release.proposal import Proposal
from pgent_lib.catalog.heatmaps import RELEASED_MAPS
from pgent_lib.core.boxes import Edges
from pgent_lib.counts.periods import day_of
from pgent_lib.heatmap.crowds import grid_for, release_crowds
from pgent_lib.heatmap.series import Series
from pgent_lib.privacy import budget


def propose(store: Store, series: Series) -> Proposal:
    """The closed periods that have no map of this name yet."""
    archive = Archive(store)
    periods, zone = maps.unreleased(store, series, archive.closed_periods(series)), archive.city.zone
    if not series.box_stated:
        series = series.model_copy(update={"bbox": _usual_box(store, series)})
    gathered = archive.gather(series, periods)
    grid = grid_for(gathered.posts, periods, series)
    if series.period == "all" and periods:  # who posted when is public, so the archive may give the missing dates
        series = series.model_copy(update={"first_day": day_of(periods[0][0]), "last_day": day_of(periods[0][-1])})
    return Proposal(
        **maps.described(series),
        periods=periods,
        zone=zone,
        turns=budget.turns_in(gathered.posters(periods), periods, series.epsilon),
        review=lambda paid: review_authors(gathered, paid, grid, periods, series, series.epsilon),
        measure=lambda paid: maps.ledger_rows(release_crowds(gathered, paid, grid, periods, series, zone)),
    )


def _usual_box(store: Store, series: Series) -> Edges:
    """That of the series' earlier maps. A city's box is mostly empty land, so a new series takes its busy part."""
    sql = f"SELECT west, south, east, north FROM {RELEASED_MAPS} WHERE name = $name ORDER BY slot DESC LIMIT 1"
    return next(iter(store.rows(sql, name=series.name) or busy_parts(store)))
