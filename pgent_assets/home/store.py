"""An open home: its settings, its warehouse and its ledger, held by one run at a time."""

import logging
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import duckdb
from filelock import FileLock, Timeout

from pgent_assets.home import settings_file
from pgent_assets.home.database import Connection, LockedError
from pgent_assets.home.paths import Home
from pgent_lib.catalog.table import Database
from pgent_lib.core.errors import PgentError
from pgent_lib.privacy.settings import PrivacySettings
from pgent_lib.settings import Settings

log = logging.getLogger("pgent")


class Store(Connection):
    """Unqualified names are the warehouse's. The ledger is read-only outside `ledger_transaction`."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, home: Home, *, wait: Callable[[str], None] | None
    ) -> None:
        super().__init__(connection)
        self.home = home
        self.settings = settings_file.load(home)
        self.on_progress: Callable[[str, int, int], None] = lambda task, done, total: None
        self._wait = wait

    def open_file(self, database: Database, *, read_only: bool) -> None:
        """Attach a file, waiting for whoever has it open. One that does not exist yet reads as empty."""
        self.execute("USE memory")
        self.detach(database)
        path = self.home.file(database)
        if read_only and not path.exists():
            self.attach_empty(database)
        else:
            if not path.exists():
                with self.building(path, database):
                    self.create_tables(database)
                    self.set_meta(database, "id", uuid.uuid4())
            self._attach_patiently(database, read_only)
        self.execute("USE warehouse")

    def _attach_patiently(self, database: Database, read_only: bool) -> None:
        told = False
        while True:
            try:
                return self.attach(database, self.home.file(database), read_only=read_only)
            except LockedError as locked:
                if self._wait is None:
                    raise
                if not told:
                    self._wait(f"{locked} Waiting until it is closed.")
                told = True
                time.sleep(0.2)

    @contextmanager
    def ledger_transaction(self) -> Iterator[None]:
        """The one way to change the ledger. Its revision tells when the public file is behind."""
        if self.value("SELECT readonly OR path IS NULL FROM duckdb_databases() WHERE database_name = 'ledger'"):
            self.open_file("ledger", read_only=False)
        with self.transaction():
            yield
            self.set_meta("ledger", "revision", self.revision("ledger") + 1)

    def revision(self, database: Database) -> int:
        return int(self.meta(database, "revision") or 0)

    def record_terms(self) -> None:
        """Call it in the ledger transaction of any release. Slots and weeks must never shift afterwards."""
        privacy = self.settings.privacy
        self.set_meta("ledger", "timezone", self.settings.city.zone)
        self.set_meta("ledger", "privacy_settings", privacy.model_dump_json())
        highest = max(privacy.weekly_budget, float(self.meta("ledger", "weekly_budget") or 0))
        self.set_meta("ledger", "weekly_budget", f"{highest:.15g}")

    def change_settings(self, settings: Settings) -> None:
        released_in = self.meta("ledger", "timezone")
        if released_in not in (None, settings.city.timezone):
            if settings.city.timezone is not None:
                raise PgentError(
                    f"This home has released data in the time zone {released_in}, so city.timezone cannot become "
                    f"{settings.city.timezone}: the same posts would be released twice. Keep {released_in}."
                )
            settings = settings_file.changed(settings, {"city.timezone": released_in})
        settings_file.save(self.home, settings)
        self.set_meta("warehouse", "min_confidence", settings.matching.min_confidence)
        self.settings = settings

    def check_ledger(self) -> None:
        """Refuse to go on if the ledger does not account for the public file."""
        public = self.home.file("public")
        if not public.exists():
            return
        with self.attached("public", public):
            same = self.meta("public", "ledger_id") == self.meta("ledger", "id")
            accounted = same and self.revision("public") <= self.revision("ledger")
        if not accounted:
            raise PgentError(
                f"{public} exists, but the ledger.duckdb that it was built from is missing or was replaced by another "
                "or older one. Releasing without it would expose authors again. Restore the latest ledger."
            )


@contextmanager
def open_store(
    home: Home,
    connection: duckdb.DuckDBPyConnection | None = None,
    *,
    read_only: bool = False,
    wait: Callable[[str], None] | None = log.warning,
) -> Iterator[Store]:
    """`wait` is told why the home is busy; without it, a busy home raises `LockedError`."""
    if read_only:
        home.require_data()
    home.create()
    with ExitStack() as stack:
        stack.enter_context(_turn(home, wait))
        # DuckDB makes its logs and spill files itself, and they hold private data too.
        stack.callback(os.umask, os.umask(0o077))
        spill = home.path / ".spill"
        shutil.rmtree(spill, ignore_errors=True)
        store = Store(stack.enter_context(connection or duckdb.connect()), home, wait=wait)
        store.execute("SET temp_directory = $spill", spill=str(spill))
        store.execute(f"SET memory_limit = '{store.settings.compute.duckdb_memory_mb}MB'")
        store.execute("SET allocator_background_threads = true")  # or freed memory stays with DuckDB all run long
        store.open_file("warehouse", read_only=read_only)
        store.open_file("ledger", read_only=True)
        if not read_only:
            store.check_ledger()
            settings = store.settings
            # Losing pgent.toml must not bring back a larger default budget.
            if not home.settings.exists() and (privacy := store.meta("ledger", "privacy_settings")):
                settings = settings.model_copy(update={"privacy": PrivacySettings.model_validate_json(privacy)})
            store.change_settings(settings)
        yield store


@contextmanager
def _turn(home: Home, wait: Callable[[str], None] | None) -> Iterator[None]:
    lock = FileLock(home.lock)
    try:
        lock.acquire(timeout=0)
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
