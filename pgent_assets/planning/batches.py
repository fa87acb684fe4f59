"""Computing a stage's slots in batches that fit in memory, in this process or on a Dask cluster.

Only this process reads and writes. A batch's rows and its progress are one transaction.
"""

import datetime as dt
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from pgent_assets.home.input_state import city_places
from pgent_assets.home.store import Store
from pgent_assets.planning import not_places, products, stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.stages import Stage, Window
from pgent_assets.planning.timeline import Kind, Timeline
from pgent_lib.catalog.posts import IS_COUNTED, IS_GEOTAG, IS_TO_PLACE, SEEN
from pgent_lib.core import posts
from pgent_lib.core.errors import PgentError
from pgent_lib.core.slots import ORIGIN, SLOT, SLOTS_PER_WEEK, first_of_week, week_of
from pgent_lib.events.slot_events import SlotEvents
from pgent_lib.filters.geotag_filter import drop_since_listed
from pgent_lib.settings import LOOKBACK_POSTS, Settings

CONNECT_TIMEOUT_S, WORKER_TIMEOUT_S, WORKER_POLL_S = 10, 60, 5


@dataclass(frozen=True)
class Batch:
    """Consecutive slots of one stage, and the rows that it reads for them."""

    store: Store
    timeline: Timeline
    stage: Stage
    numbers: list[int]

    @property
    def settings(self) -> Settings:
        return self.store.settings

    @property
    def slots(self) -> list[dt.datetime]:
        return [self.timeline.name(number) for number in self.numbers]

    @property
    def weeks(self) -> list[dt.datetime]:
        return sorted({week_of(slot) for slot in self.slots})

    @property
    def bounds(self) -> dict[str, dt.datetime]:
        """The parameters of `slot BETWEEN $first AND $last`."""
        return {"first": self.timeline.name(self.numbers[0]), "last": self.timeline.name(self.numbers[-1])}

    @property
    def fullness(self) -> float:
        return _fullness(self.settings, self.timeline, self.stage, range(self.numbers[0], self.numbers[-1] + 1))

    def geotags(self) -> pl.DataFrame:
        """The geotags of the stage's window, without town tags and bots. For earlier slots, filter with `as_of`."""
        store = self.store

        def read() -> pl.DataFrame:
            found = posts.geotagged(store.frame(f"SELECT {SEEN} FROM posts WHERE {IS_GEOTAG}"))
            return drop_since_listed(found, not_places.listed(store))

        geotags = store.cached_frame("geotags", products.fingerprint(store, products.NOT_PLACES), read)
        start, stop = geotags["slot"].search_sorted(pl.Series([*self._span(self.stage.geotags).values()]), "left")
        return geotags[start:stop]

    def places(self) -> pl.DataFrame:
        assert self.stage.gazetteer, "a stage reads only what its fingerprint covers"
        return city_places(self.store)

    def texts(self) -> pl.DataFrame:
        """The texts and profiles of the posts that counts count."""
        return self.store.frame(
            f"""SELECT post_id, slot, text, profile_location FROM posts
            WHERE {IS_COUNTED} AND slot >= $start AND slot < $stop""",
            **self._span(self.stage.posts),
        )

    def matcher_inputs(self) -> tuple[pl.DataFrame, pl.DataFrame, SlotEvents, pl.DataFrame]:
        """The posts to place, the geotags, the events and the models."""
        events = SlotEvents(*map(self.read, (stages.SEEDS, stages.CLUSTERS, stages.EVENT_VECTORS)))
        return self._to_place(), self.geotags(), events, self.read(stages.MATCHER_MODELS)

    def read(self, stage: Stage) -> pl.DataFrame:
        """A stage's rows for these slots; for a weekly stage, once for each week."""
        rows = f"FROM {stage.table} WHERE slot BETWEEN $first AND $last"
        if stage.weekly:
            rows = f"SELECT * EXCLUDE (slot) {rows} AND slot IN (SELECT min(slot) {rows} GROUP BY week)"
        order = ["week" if stage.weekly and column == "slot" else column for column in stage.table.key]
        return self.store.frame(rows, **self.bounds).sort(order)

    def _to_place(self) -> pl.DataFrame:
        """The posts to place in these slots, and the latest earlier posts of the same authors."""
        within = f"{IS_TO_PLACE} AND slot >= $start AND slot < $stop"
        # A window spills to disk. `max_by` cannot, and runs out of memory on a million authors.
        return self.store.frame(
            f"""
            SELECT {SEEN} FROM posts WHERE {within} AND (slot >= $first OR rowid IN (
                SELECT rowid FROM posts WHERE {within} AND slot < $first
                    AND user_id IN (SELECT user_id FROM posts WHERE {within} AND slot >= $first)
                QUALIFY rank() OVER (PARTITION BY user_id ORDER BY created_at DESC) <= {LOOKBACK_POSTS}
            ))
            """,
            first=self.bounds["first"],
            **self._span(self.stage.posts),
        )

    def _span(self, window: Window | None) -> dict[str, dt.datetime]:
        assert window, "a stage reads only the posts that its fingerprint covers"
        first, last = (window(number, self.settings) for number in (self.numbers[0], self.numbers[-1]))
        return {"start": ORIGIN + max(first.start, 0) * SLOT, "stop": ORIGIN + last.stop * SLOT}


def batches(store: Store, timeline: Timeline, stage: Stage, numbers: list[int]) -> Iterator[Batch]:
    """Cut the slots into batches. Each indexes the history anew, so sparse weeks share one."""
    fullness = partial(_fullness, store.settings, timeline, stage)
    batch: list[int] = []
    for number in numbers:
        starts_week, first = number == first_of_week(number), batch[0] if batch else number
        if starts_week:
            crowded = 3 * fullness(range(first, number + SLOTS_PER_WEEK)) > 1
            full = crowded or store.settings.compute.dask_scheduler is not None  # a cluster has workers to keep busy
        else:
            full = not stage.weekly and fullness(range(first, number + 1)) > 1
        if batch and (number != batch[-1] + 1 or full):
            yield Batch(store, timeline, stage, batch)
            batch = []
        batch.append(number)
    if batch:
        yield Batch(store, timeline, stage, batch)


def _fullness(settings: Settings, timeline: Timeline, stage: Stage, numbers: range) -> float:
    """The slots' posts, as a share of those that the stage may handle at once."""
    kind: Kind = "posts" if stage.posts else "geotags"
    return timeline.count(kind, numbers) / (settings.compute.batch_posts * stage.batch_scale)


class Task:
    """A library call with its inputs. Unlike `functools.partial`, it does not print them when Dask logs a failure."""

    def __init__(self, function: Callable[..., pl.DataFrame], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self) -> pl.DataFrame:
        return self._function(*self._arguments)


def compute_slots(freshness: Freshness, stage: Stage, numbers: list[int], task_for: Callable[[Batch], Task]) -> None:
    """Compute the slots, and replace their rows in the warehouse."""
    store = freshness.store
    done = _copy_from_same_week(store, freshness, stage, numbers) if stage.weekly else set()
    todo = list(batches(store, freshness.timeline, stage, [number for number in numbers if number not in done]))
    inputs = ((batch, _inputs_of(batch, freshness)) for batch in todo)
    tasks = (store.begun.pop(key) if key in store.begun else task_for(batch) for batch, key in inputs)
    fits_twice = all(batch.fullness <= 0.5 for batch in todo)
    computed = _results(tasks, store.settings.compute.dask_scheduler, store.tell, read_ahead=fits_twice)
    for batch, rows in zip(todo, computed, strict=True):
        _replace(batch, freshness, rows)
        done.update(batch.numbers)
        store.on_progress(stage.name, len(done), len(numbers))


def begin_early(freshness: Freshness, stage: Stage, numbers: list[int], task_for: Callable[[Batch], Task]) -> None:
    """Start a weekly stage's first outdated batch on the idle core. `compute_slots` takes the result in its turn."""
    store, outdated = freshness.store, freshness.outdated(stage, numbers)
    donors = _donors(freshness, stage, outdated)
    todo = [number for number in outdated if first_of_week(number) not in donors]
    if todo and store.settings.compute.dask_scheduler is None:
        batch = next(batches(store, freshness.timeline, stage, todo))
        thread = store.closing.enter_context(ThreadPoolExecutor(1))
        store.begun[_inputs_of(batch, freshness)] = thread.submit(task_for(batch)).result


def _inputs_of(batch: Batch, freshness: Freshness) -> tuple[str, ...]:
    return tuple(freshness.fingerprint(batch.stage, number) for number in batch.numbers)


def _donors(freshness: Freshness, stage: Stage, numbers: list[int]) -> dict[int, int]:
    """For each week that has one, another slot that is up to date."""
    others = sorted(freshness.recorded(stage).keys() - numbers)
    return {first_of_week(n): n for n in set(others).difference(freshness.outdated(stage, others))}


def _copy_from_same_week(store: Store, freshness: Freshness, stage: Stage, numbers: list[int]) -> set[int]:
    """Copy a weekly result from another slot of the same week, where one is up to date. Returns the slots filled."""
    donors = _donors(freshness, stage, numbers)
    copies = [number for number in numbers if first_of_week(number) in donors]
    for batch in batches(store, freshness.timeline, stage, copies):
        sources = {donors[first_of_week(number)] for number in batch.numbers}
        rows = [Batch(store, freshness.timeline, stage, [source]).read(stage) for source in sorted(sources)]
        _replace(batch, freshness, pl.concat(rows))
    return set(copies)


def _replace(batch: Batch, freshness: Freshness, rows: pl.DataFrame) -> None:
    store, stage = batch.store, batch.stage
    if stage.weekly:
        weeks = pl.DataFrame({"slot": batch.slots}).with_columns(posts.week_start())
        rows = weeks.join(rows, on="week", maintain_order="left_right")
    with store.transaction():
        store.execute(f"DELETE FROM {stage.table} WHERE slot BETWEEN $first AND $last", **batch.bounds)
        store.insert(stage.table, rows)
        freshness.record(stage, batch.numbers)


def _results(
    tasks: Iterable[Callable[[], pl.DataFrame]], scheduler: str | None, tell: Callable[[str], None], *, read_ahead: bool
) -> Iterator[pl.DataFrame]:
    """Each task's result, in order. With `read_ahead`, the next task is read while all workers run."""
    with _executor(scheduler, tell) as (executor, count_workers):
        running: deque[Future] = deque()

        def first_result() -> pl.DataFrame:
            while not wait([running[0]], WORKER_POLL_S).done:
                count_workers()  # which fails if they are all gone
            return running.popleft().result()

        workers = count_workers()
        for task in tasks:
            running.append(executor.submit(task))
            del task  # or its inputs would stay while the next one's are read
            if len(running) >= workers + read_ahead:
                yield first_result()
        while running:
            yield first_result()


@contextmanager
def _executor(scheduler: str | None, tell: Callable[[str], None]) -> Iterator[tuple[Executor, Callable[[], int]]]:
    if scheduler is None:
        thread = ThreadPoolExecutor(1)  # the library spreads each task over the cores itself
        try:
            yield thread, lambda: 1
        finally:
            thread.shutdown(cancel_futures=True)
        return

    def count_workers() -> int:
        if not client.nthreads():
            idle = f"The Dask scheduler at {scheduler} has no workers."
            tell(f"{idle} Waiting {WORKER_TIMEOUT_S} s for one.")
            try:
                client.wait_for_workers(1, WORKER_TIMEOUT_S)
            except TimeoutError:
                raise PgentError(f"{idle} Start one with `dask worker`, or unset compute.dask_scheduler.") from None
        return len(client.nthreads())

    with _connect(scheduler) as client, warnings.catch_warnings():
        # The scheduler keeps the inputs on purpose, to run a task again if its worker dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        yield client.get_executor(pure=False), count_workers


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise PgentError(
            "compute.dask_scheduler needs P-GENT's `dask` extra. Add it with `pip install distributed`."
        ) from None
    try:
        return Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError):
        raise PgentError(
            f"No Dask scheduler answers at {scheduler}. Start it, or unset compute.dask_scheduler."
        ) from None
