"""Open a home: take its lock, migrate its files, check its ledger, and recover from an interrupted command."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from pgent_assets.home import limits, rollback_check, settings_file, tombstones
from pgent_assets.home.database import DamagedError, LockedError, reading_alone
from pgent_assets.home.migrations import databases
from pgent_assets.home.migrations.settings import RELEASE_TURNED_OFF, had_release_on
from pgent_assets.home.paths import Home, log_of
from pgent_assets.home.recovery import recover
from pgent_assets.home.store import Store, log
from pgent_lib.catalog import FORMAT_VERSIONS
from pgent_lib.catalog.table import Database
from pgent_lib.core.errors import PgentError

_MADE_BY = {"public": "`pgent release counts` or `pgent heatmap`", "restricted": "`pgent release posts`"}


@contextmanager
def open_store(
    home: Home,
    connection: duckdb.DuckDBPyConnection | None = None,
    *,
    read_only: bool = False,
    wait: Callable[[str], None] | None = log.warning,
) -> Iterator[Store]:
    """Yield the open home. `wait` is told why it is busy; without it, a busy home raises `LockedError`."""
    if read_only:
        home.require_data()
    with ExitStack() as stack:
        writable = not home.path.is_dir() or os.access(home.path, os.W_OK)
        if writable:
            home.create()
            stack.enter_context(_locked(home, wait))
            # DuckDB makes its logs and spill files itself, and they hold private data too.
            stack.callback(os.umask, os.umask(0o077))
            shutil.rmtree(home.spill, ignore_errors=True)
            home.spill.mkdir(exist_ok=True)  # DuckDB makes a connection's own folder in it, but no parents
            stack.callback(shutil.rmtree, home.spill, ignore_errors=True)
        store = Store(stack.enter_context(connection or duckdb.connect()), home, wait=wait)
        stack.enter_context(store.closing)
        store.confine(home.spill if writable else None, store.settings.compute.duckdb_memory_mb)
        tombstones.define_names(store)
        store.open_file("warehouse", read_only=read_only or not writable)
        store.open_file("ledger", read_only=True)
        rollback_check.check_ledger(store)
        outdated = [name for name in databases.STEPS if store.format_of(name) < FORMAT_VERSIONS[name]]
        if read_only and not outdated and not home.unfinished.exists():
            store.settings = limits.in_force(store)
            tombstones.define_seal(store)
        elif writable:
            _bring_up_to_date(store, outdated, reopen=read_only)
        else:
            raise PgentError(f"{home.path} is read-only, and this needs to write to it. Work on a copy.")
        yield store


def released_file(home: Home, database: Database) -> Path:
    """The restricted or the public file, up to date. It waits for a run only if the file is behind the ledger."""
    path = home.file(database)
    if home.file("ledger").exists() and (home.unfinished.exists() or not _is_readable(database, path)):
        with open_store(home):
            pass
    if not path.exists():
        raise PgentError(
            f"{home.path} has no {database} file, since nothing is released. {_MADE_BY[database]} makes it."
        )
    return path


def _is_readable(database: Database, path: Path) -> bool:
    try:
        with reading_alone(database, path) as reader:
            return reader.meta(database, "format_version") == str(FORMAT_VERSIONS[database])
    except (DamagedError, OSError):
        return False


def _bring_up_to_date(store: Store, outdated: list[Database], *, reopen: bool) -> None:
    if reopen:
        store.open_file("warehouse", read_only=False)
    for database in outdated:
        databases.upgrade(store, database)
    if "ledger" in outdated or log_of(store.home.file("ledger")).exists():
        store.open_file("ledger", read_only=False)
        store.fold_ledger_log()
    if had_release_on(settings_file.stated(store.home)):
        store.tell(RELEASE_TURNED_OFF)
    limits.enforce(store)
    recover(store)


@contextmanager
def _locked(home: Home, wait: Callable[[str], None] | None) -> Iterator[None]:
    lock = FileLock(home.lock)
    try:
        lock.acquire(timeout=1.5)  # long enough for the UI's own glance at the home
    except Timeout:
        busy = f"Another run is working in {home.path}."
        if wait is None:
            raise LockedError(busy) from None
        wait(f"{busy} Waiting for it to finish.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
