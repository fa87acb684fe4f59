"""A whole run: ingest, then materialize what is missing or stale. Dagster is imported only if there is work."""

import datetime as dt
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgent_assets.home import intake
from pgent_assets.home.store import Store
from pgent_assets.ingestion.gazetteer_files import has_unread_places
from pgent_assets.orchestration.compiling import compiling_beside
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stage import Stage
from pgent_assets.planning.timeline import consecutive
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_assets.release.preview import Confirm


def ingest(store: Store, files: list[Path], *, any_city: bool = False) -> None:
    if intake.unread(store, files) or not intake.posts_are_current(store):
        _materialize(store, {"posts": {"files": [str(file.resolve()) for file in files], "any_city": any_city}})


def add_places(store: Store, files: Sequence[Path], name_column: str | None = None) -> None:
    if has_unread_places(store, files, name_column):
        _materialize(store, {"places": {"files": list(map(str, files)), "name_column": name_column}})


def read_inputs(store: Store, files: Sequence[Path] = (), places: Sequence[Path] = ()) -> None:
    """Bring the posts and the gazetteer up to date, and settle the city."""
    ingest(store, list(files))
    intake.settle_city(store)  # first, so that a country's gazetteer is clipped as it is read
    add_places(store, places)
    ingest(store, [])  # the gazetteer may have told the city
    intake.require_evidence(store)
    intake.settle_city(store)


@compiling_beside()
def run(
    store: Store,
    files: list[Path],
    first_day: dt.date | None = None,
    last_day: dt.date | None = None,
    *,
    places: Sequence[Path] = (),
    release: bool = True,
    releasable: Collection[int] | None = None,
    confirm: "Confirm | None" = None,
) -> int:
    """Returns how many slots had work. If privacy.release is true it releases the slots, or the `releasable` ones."""
    read_inputs(store, files, places)
    freshness = Freshness(store)
    timeline = freshness.timeline
    slots = timeline.closed_slots(first_day, last_day)
    if not slots and (archive := timeline.closed_slots()):
        raise PgentError(f"No slot starts on those dates. The archive covers {timeline.describe(archive)}.")
    private = [stage for stage in stages.wanted(store.settings) if stage.recorded_in == "warehouse"]
    worked = catch_up(freshness, private, slots, events=True)
    if release and store.settings.privacy.release:
        asked = slots if releasable is None else sorted(set(slots).intersection(releasable))
        if todo := freshness.outdated(stages.SANITIZED_GEOCODES, asked):
            from pgent_assets.orchestration.releasing import release_posts

            release_posts(store, todo, confirm, standing=True)
            worked.update(todo)
    return len(worked)


def catch_up(freshness: Freshness, wanted: Iterable[Stage], slots: list[int], *, events: bool = False) -> set[int]:
    """One Dagster run for each stretch of outdated slots. The town tags go with the first, the events with the last."""
    store = freshness.store
    work = {stage.name: set(freshness.outdated(stage, slots)) for stage in wanted}
    todo = set().union(*work.values())
    stretches = consecutive(sorted(todo)) or [[]] * events
    for stretch in stretches:
        assets: dict[str, dict] = {name: {"only_outdated": True} for name in work if work[name].intersection(stretch)}
        if products.state(store, products.NOT_PLACES) != "done":
            assets[products.NOT_PLACES.name] = {}
        if events and stretch is stretches[-1] and (todo or products.state(store, products.EVENTS) != "done"):
            assets[products.EVENTS.name] = {}
        if assets:
            _materialize(store, assets, stretch)
    return todo


def _materialize(store: Store, assets: Mapping[str, Mapping[str, Any]], slots: Sequence[int] = ()) -> None:
    from pgent_assets.orchestration.launch import materialize

    materialize(store, assets, slots)
