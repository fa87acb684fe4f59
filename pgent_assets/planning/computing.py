"""Writing a stage's slots to the warehouse. Each batch and its progress are one transaction."""

from collections.abc import Callable

import polars as pl

from pgent_assets.home.store import Store
from pgent_assets.planning.batches import Batch, batches
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stage import Stage
from pgent_assets.planning.workers import Task, results
from pgent_lib.core.posts import week_start
from pgent_lib.core.slots import first_of_week


def compute_slots(
    store: Store, freshness: Freshness, stage: Stage, numbers: list[int], task_for: Callable[[Batch], Task]
) -> None:
    done = _copy_from_same_week(store, freshness, stage, numbers) if stage.weekly else set()
    todo = list(batches(store, freshness.timeline, stage, [number for number in numbers if number not in done]))
    computed = results(map(task_for, todo), store.settings.compute.dask_scheduler)
    for batch, rows in zip(todo, computed, strict=True):
        _replace(batch, freshness, rows)
        done.update(batch.numbers)
        store.on_progress(stage.name, len(done), len(numbers))


def _copy_from_same_week(store: Store, freshness: Freshness, stage: Stage, numbers: list[int]) -> set[int]:
    """Slots whose week was computed for another slot take that result."""
    others = sorted(freshness.recorded(stage).keys() - numbers)
    donors = {first_of_week(n): n for n in set(others).difference(freshness.outdated(stage, others))}
    copies = [number for number in numbers if first_of_week(number) in donors]
    for batch in batches(store, freshness.timeline, stage, copies):
        sources = {donors[first_of_week(number)] for number in batch.numbers}
        rows = [Batch(store, freshness.timeline, stage, [source]).read(stage) for source in sorted(sources)]
        _replace(batch, freshness, pl.concat(rows))
    return set(copies)


def _replace(batch: Batch, freshness: Freshness, rows: pl.DataFrame) -> None:
    store, stage = batch.store, batch.stage
    if stage.weekly:
        weeks = pl.DataFrame({"slot": batch.slots}).with_columns(week_start())
        rows = weeks.join(rows, on="week", maintain_order="left_right")
    with store.transaction():
        store.execute(f"DELETE FROM {stage.table} WHERE slot BETWEEN $first AND $last", **batch.bounds)
        store.insert(stage.table, rows)
        freshness.record(stage, batch.numbers)
