"""A whole run: ingest, materialize what is missing or stale, publish. Dagster is imported only if there is work."""

import datetime as dt
import json
from pathlib import Path
from typing import TYPE_CHECKING

from pgent_assets.home import intake
from pgent_assets.home.store import Store
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import consecutive
from pgent_lib.catalog import TABLES
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_assets.release.preview import Confirm


def ingest(store: Store, files: list[Path], *, any_city: bool = False) -> None:
    if intake.unread(store, files) or not intake.posts_are_current(store):
        from pgent_assets.orchestration.launch import materialize

        materialize(store, {"posts": {"files": [str(file.resolve()) for file in files], "any_city": any_city}})


def run(
    store: Store,
    files: list[Path],
    first_day: dt.date | None = None,
    last_day: dt.date | None = None,
    *,
    release: bool = True,
    confirm: "Confirm | None" = None,
) -> int:
    """Returns how many slots had work."""
    ingest(store, files)
    intake.require_evidence(store)
    intake.settle_city(store)
    freshness = Freshness(store)
    timeline = freshness.timeline
    slots = timeline.closed_slots(first_day, last_day)
    if not slots and (archive := timeline.closed_slots()):
        raise PgentError(f"No slot starts on those dates. The archive covers {timeline.describe(archive)}.")

    # Dagster hears of a stage's slots only when all are written, so a run that was cut short is gone over again.
    untold = set(range(*json.loads(store.meta("warehouse", "running") or "[0]"))).intersection(slots)
    work = {
        stage: untold.union(freshness.outdated(stage, slots))
        for stage in stages.wanted(store.settings)
        if stage.recorded_in == "warehouse"
    }
    config = {stage.name: {"only_outdated": True} for stage in work}
    todo = sorted(set().union(*work.values()))
    for stretch in consecutive(todo):
        from pgent_assets.orchestration.launch import materialize

        names = [stage.name for stage, own in work.items() if own.intersection(stretch)]
        store.set_meta("warehouse", "running", [stretch[0], stretch[-1] + 1])
        materialize(store, {name: config[name] for name in names}, stretch)
        store.set_meta("warehouse", "running", "")
    if any(table.name == "events" for table in TABLES) and products.state(store, products.EVENTS) != "done":
        from pgent_assets.orchestration.launch import materialize

        materialize(store, {"events": {}})
    if release and store.settings.privacy.release and freshness.outdated(stages.SANITIZED_GEOCODES, slots):
        from pgent_assets.orchestration.releasing import release_posts

        todo = sorted({*todo, *freshness.outdated(stages.SANITIZED_GEOCODES, slots)})
        release_posts(store, slots, confirm, standing=True)
    return len(todo)
