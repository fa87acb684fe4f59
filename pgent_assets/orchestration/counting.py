"""Counting and releasing counts from a command. Each first brings its dates' geocodes up to date, which is free."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from pgent_assets.counting import area_sets, exact
from pgent_assets.home.store import Store
from pgent_assets.orchestration import pipeline
from pgent_lib.counts.question import Question, ReleaseQuestion, Scope

if TYPE_CHECKING:
    from pgent_assets.release.accountant import Bill
    from pgent_assets.release.preview import Confirm


def geocode(store: Store, scope: Scope) -> None:
    pipeline.run(store, [], *scope.whole_days, release=False)


def count(store: Store, question: Question) -> exact.Answer:
    geocode(store, question)
    areas = area_sets.find(store, question)
    with ThreadPoolExecutor(1) as beside:  # Dagster takes about as long to load as a million posts to count
        answer = beside.submit(exact.answer, store, question, areas)
        from pgent_assets.orchestration.launch import materialize
    store.prepared = answer.result()
    materialize(store, {"counts": question.config()})
    return answer.result()


def release(store: Store, question: ReleaseQuestion, confirm: "Confirm") -> "Bill":
    from pgent_assets.orchestration import releasing
    from pgent_assets.release.counts import propose

    geocode(store, question)
    return releasing.release(store, propose(store, question), confirm, {"area_counts": question.config()})
