"""Counting and releasing counts from a command. Each first brings what it reads up to date, which is free."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from pgent_assets.counts import exact
from pgent_assets.home.store import Store
from pgent_assets.orchestration import pipeline
from pgent_lib.counts.query import Query, ReleaseQuery

if TYPE_CHECKING:
    from pgent_assets.release.accountant import Bill
    from pgent_assets.release.preview import Confirm


def count(store: Store, query: Query) -> exact.Answer:
    pipeline.run(store, [], *query.whole_days, release=False)
    with ThreadPoolExecutor(1) as beside:  # Dagster takes about as long to load as a million posts to count
        answer = beside.submit(exact.answer, store, query)
        from pgent_assets.orchestration.launch import materialize
    store.prepared = answer.result()
    materialize(store, {"counts": query.config()})
    return answer.result()


def release(store: Store, query: ReleaseQuery, confirm: "Confirm") -> "Bill":
    from pgent_assets.orchestration import releasing
    from pgent_assets.release.counts import propose

    pipeline.read_inputs(store)
    return releasing.release(store, propose(store, query), confirm, {"area_counts": query.config()})
