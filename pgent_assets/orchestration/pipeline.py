"""What the commands ask of Dagster: read the inputs, materialize what is missing or stale, count and release.

Dagster, the counts and the releases are imported only once there is work, since each takes 0.4 s to load.
"""

import datetime as dt
import importlib
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pgent_assets.home import input_state, limits, region
from pgent_assets.home.store import Store
from pgent_assets.ingestion.gazetteer_files import NO_OPTIONS, FileOptions, has_unread_places
from pgent_assets.orchestration.compiling import compiling_beside
from pgent_assets.planning import products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stages import Stage
from pgent_assets.planning.timeline import consecutive
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_assets.counts.exact import Answer
    from pgent_assets.release.accountant import Bill
    from pgent_assets.release.proposal import Confirm, Preview, Proposal
    from pgent_lib.counts.query import Query, ReleaseQuery


def ingest(store: Store, files: list[Path], *, any_city: bool = False) -> None:
    if input_state.unread(store, files) or not input_state.posts_are_current(store):
        _materialize(store, {"posts": {"files": [str(file.resolve()) for file in files], "any_city": any_city}})


def add_places(store: Store, files: Sequence[Path], options: FileOptions = NO_OPTIONS) -> None:
    if has_unread_places(store, files, options):
        _materialize(store, {"places": {"files": list(map(str, files)), **options._asdict()}})


def read_inputs(store: Store, files: Sequence[Path] = (), places: Sequence[Path] = ()) -> None:
    """Bring the posts and the gazetteer up to date, and settle the city or the region."""
    store.awaits_gazetteer = bool(places)
    ingest(store, list(files))
    input_state.settle_city(store)  # first, so that a country's gazetteer is clipped as it is read
    add_places(store, places)
    ingest(store, [])  # the gazetteer may have told the city
    if input_state.needs_region(store):
        region.find(store)
        ingest(store, [])  # into the slots of the region's time zone
    input_state.require_evidence(store)
    input_state.settle_city(store)
    add_places(store, [])  # those that were clipped to an earlier box


def read_city(store: Store, by: str) -> None:
    """As `read_inputs`, for work that needs a city."""
    read_inputs(store)
    input_state.require_city(store, by)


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
    with ExitStack() as stack:
        if means_city := bool(places or store.settings.city.bbox or store.settings.city.name):
            stack.enter_context(compiling_beside())
        read_inputs(store, files, places)
        if not (means_city or store.settings.is_regional):
            stack.enter_context(compiling_beside())
        freshness, wanted = Freshness(store), stages.wanted(store.settings)
        slots = _slots_on(freshness, first_day, last_day)
        private = [stage for stage in wanted if not stage.is_release]
        worked = catch_up(freshness, private, slots, events=not store.settings.is_regional)
    if release and stages.SANITIZED_GEOCODES in wanted:
        asked = slots if releasable is None else sorted(set(slots).intersection(releasable))
        if todo := freshness.outdated(stages.SANITIZED_GEOCODES, asked):
            release_posts(store, todo, confirm, automatic=True)
            worked.update(todo)
    return len(worked)


def refresh_mentions(store: Store, first_day: dt.date | None = None, last_day: dt.date | None = None) -> None:
    """As `run`, for `mentions` alone."""
    want_mentions(store)
    read_inputs(store)
    freshness = Freshness(store)
    catch_up(freshness, [stages.MENTIONS], _slots_on(freshness, first_day, last_day))


def want_mentions(store: Store) -> None:
    """Once `mentions` has been asked for, every run keeps it fresh."""
    limits.set_settings(store, {"mentions.keep_fresh": True})


def _slots_on(freshness: Freshness, first_day: dt.date | None, last_day: dt.date | None) -> list[int]:
    timeline = freshness.timeline
    slots = timeline.closed_slots(first_day, last_day)
    if not slots and (archive := timeline.closed_slots()):
        raise PgentError(f"No slot starts on those dates. The archive covers {timeline.describe(archive)}.")
    return slots


def catch_up(freshness: Freshness, wanted: Collection[Stage], slots: list[int], *, events: bool = False) -> set[int]:
    """One Dagster run for each stretch of outdated slots. The town tags go with the first, the events with the last."""
    store = freshness.store
    work = {stage.name: set(freshness.outdated(stage, slots)) for stage in wanted}
    todo = set().union(*work.values())
    stretches = consecutive(sorted(todo)) or [[]] * events
    for stretch in stretches:
        assets: dict[str, dict] = {name: {"only_outdated": True} for name in work if work[name].intersection(stretch)}
        if any(stage.needs_city for stage in wanted) and products.state(store, products.NOT_PLACES) != "done":
            assets[products.NOT_PLACES.name] = {}
        if events and stretch is stretches[-1] and (todo or products.state(store, products.EVENTS) != "done"):
            assets[products.EVENTS.name] = {}
        if assets:
            _materialize(store, assets, stretch)
    return todo


def prepare_counts(store: Store, query: "Query", *, for_figure: bool = False) -> Callable[[], "Answer"]:
    """Materialize the geocodes or mentions that the counts need, and return the function that counts.

    Bad labels, and a figure that cannot be drawn, are refused first.
    """
    from pgent_assets.counts import exact, inputs

    if query.counts_names:
        want_mentions(store)
    read_inputs(store)
    query = inputs.settled(store, query)
    labelled = inputs.labels_of(store, query)
    if for_figure:
        exact.require_figure(store, query, labelled[0])
    if query.counts_names:
        refresh_mentions(store, *query.whole_days)
    else:
        run(store, [], *query.whole_days, release=False)
    return partial(exact.answer, store, query, *labelled)


def count(store: Store, query: "Query", *, for_figure: bool = False) -> "Answer":
    counting = prepare_counts(store, query, for_figure=for_figure)
    with ThreadPoolExecutor(1) as beside:  # Dagster takes about as long to load as a million posts to count
        answer = beside.submit(counting)
        importlib.import_module("pgent_assets.orchestration.launch")
    _materialize(store, {"counts": query.config()}, counts=answer.result())
    return answer.result()


def release(store: Store, proposal: "Proposal", confirm: "Confirm", asset: Mapping[str, Mapping[str, Any]]) -> "Bill":
    """Get consent before the run of the asset that makes this proposal, so that a refusal leaves no failed run."""
    from pgent_assets.release import accountant

    bill = accountant.price(store, proposal)
    confirm(bill.preview)
    if bill.preview:
        _materialize(store, asset, bill=bill)
    return bill


def release_counts(store: Store, query: "ReleaseQuery", confirm: "Confirm") -> "Bill":
    from pgent_assets.release.counts import propose

    if query.counts_names:
        want_mentions(store)  # a city without geotags or a gazetteer is then no mistake
    read_inputs(store)
    return release(store, propose(store, query), confirm, {"area_counts": query.config()})


def release_posts(
    store: Store, slots: list[int], confirm: "Confirm | None" = None, *, again: bool = False, automatic: bool = False
) -> "Bill":
    """The slots' geocodes must be up to date. For an `automatic` release, it is no mistake if nobody can pay."""
    from pgent_assets.release import accountant, posts

    def unattended(preview: "Preview | None") -> None:
        if preview:
            store.tell("\n".join(preview.lines))
            preview.refuse_mistakes("use `pgent release posts --yes`")

    freshness, stage = Freshness(store), stages.SANITIZED_GEOCODES
    todo = slots if again else freshness.outdated(stage, slots)
    bill = accountant.price(store, posts.propose(freshness, todo, again=again))
    if automatic and bill.preview and bill.paid.is_empty():
        store.tell(" ".join(["Nothing new is released.", *bill.preview.mistakes]))
        bill = bill._replace(preview=None)
    else:
        (confirm or unattended)(bill.preview)
    # The first run records the whole bill, and any others only tell Dagster of their slots.
    for stretch in consecutive(todo):
        due = bill if stretch[0] == todo[0] else accountant.settled(bill)
        _materialize(store, {stage.name: {"release_again": again}}, stretch, bill=due)
    return bill


def _materialize(
    store: Store,
    assets: Mapping[str, Mapping[str, Any]],
    slots: Sequence[int] = (),
    bill: "Bill | None" = None,
    counts: "Answer | None" = None,
) -> None:
    from pgent_assets.orchestration.launch import Prepared, materialize

    materialize(store, assets, slots, Prepared(bill, counts))
