"""Where a batch is computed: in this process, or on a Dask cluster. Only this process reads, writes and draws."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import polars as pl

from pgent_lib.core.errors import PgentError

CONNECT_TIMEOUT_S = 10


class Task:
    """A library call with its inputs. Unlike `functools.partial`, it does not print them when Dask logs a failure."""

    def __init__(self, function: Callable[..., pl.DataFrame], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self) -> pl.DataFrame:
        return self._function(*self._arguments)


def results(tasks: Iterable[Task], scheduler: str | None) -> Iterator[pl.DataFrame]:
    """Each task's result, in order. The caller reads and writes while tasks run, but only one task ahead of them."""
    with _executor(scheduler) as (executor, workers):
        running: deque[Future] = deque()
        for task in tasks:
            running.append(executor.submit(task))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def _executor(scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    if scheduler is None:
        thread = ThreadPoolExecutor(1)  # the library spreads each task over the cores itself
        try:
            yield thread, 1
        finally:
            thread.shutdown(cancel_futures=True)
        return
    with _connect(scheduler) as client, warnings.catch_warnings():
        # The scheduler keeps the inputs on purpose, to run a task again if its worker dies.
        warnings.filterwarnings("ignore", "Sending large graph")
        yield client.get_executor(pure=False), len(client.nthreads())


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
