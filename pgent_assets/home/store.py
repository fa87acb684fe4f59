"""An open home: its settings, its warehouse and its ledger, held by one run at a time."""

import logging
import secrets
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from pgent_assets.home import settings_file
from pgent_assets.home.database import Connection, LockedError
from pgent_assets.home.paths import Home
from pgent_lib.catalog.table import Database
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger("pgent")
T = TypeVar("T")


class Store(Connection):
    """A connection to a home. Unqualified names are the warehouse's, and the ledger is read-only by default."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, home: Home, *, wait: Callable[[str], None] | None
    ) -> None:
        super().__init__(connection)
        self.home = home
        self.settings = settings_file.load(home)
        self.on_progress: Callable[[str, int, int], None] = lambda task, done, total: None
        self.tell = wait or log.warning
        self.saves_settings = True  # but not in a dry run
        self.awaits_gazetteer = False  # one is about to be read, so the user means a city
        self.begun: dict[object, Callable[[], pl.DataFrame]] = {}  # awaits a batch that was started before its turn
        self._frames: dict[str, tuple[object, pl.DataFrame]] = {}
        self._waits = wait is not None
        self.closing = ExitStack()
        self._kept: dict[Callable, Any] = {}

    def cached_frame(self, name: str, version: object, read: Callable[[], "pl.DataFrame"]) -> "pl.DataFrame":
        """A large frame that many batches share. It is read again only when its `version` has changed."""
        if name not in self._frames or self._frames[name][0] != version:
            self._frames[name] = version, read()
        return self._frames[name][1]

    def kept_open(self, opener: Callable[[Home], AbstractContextManager[T]]) -> T:
        """Open something of the home on first use, and keep it until the store closes."""
        if opener not in self._kept:
            self._kept[opener] = self.closing.enter_context(opener(self.home))
        return self._kept[opener]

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
                    if database == "ledger":
                        self.set_meta(database, "key", secrets.token_hex())
            self._attach_patiently(database, read_only)
        self.execute("USE warehouse")

    def _attach_patiently(self, database: Database, read_only: bool) -> None:
        told = False
        while True:
            try:
                self.attach(database, self.home.file(database), read_only=read_only)
                return
            except LockedError as locked:
                if not self._waits:
                    raise
                if not told:
                    self.tell(f"{locked} Waiting until it is closed.")
                told = True
                time.sleep(0.2)

    @contextmanager
    def reading(self, database: Database) -> Iterator[None]:
        """Have any of the home's files attached for a moment. One that does not exist yet reads as empty."""
        if database in ("warehouse", "ledger"):
            yield
        elif self.home.file(database).exists():
            with self.attached(database, self.home.file(database)):
                yield
        else:
            self.attach_empty(database)
            try:
                yield
            finally:
                self.detach(database)

    def purge(self, database: Database) -> None:
        """Copy a file marked `must_purge` to a new one, since deleted rows stay in the bytes of a DuckDB file."""
        if self.meta(database, "must_purge"):
            self.open_file(database, read_only=False)
            with self.building(self.home.file(database), "purged"):
                self.execute(
                    f"""COPY FROM DATABASE {database} TO purged; DELETE FROM purged.meta WHERE "key" = 'must_purge';
                    CHECKPOINT {database}; USE memory; DETACH {database}"""
                )
            self.open_file(database, read_only=database == "ledger")

    @contextmanager
    def ledger_transaction(self, *, revise: bool = True) -> Iterator[None]:
        """The one way to change the ledger. A new revision must be followed by `recovery.recover`."""
        if revise:
            self.home.unfinished.touch()
        self.open_file("ledger", read_only=False)
        with self.transaction():
            yield
            if revise:
                self.set_meta("ledger", "revision", self.revision("ledger") + 1)
        self.fold_ledger_log()

    def fold_ledger_log(self) -> None:
        """Checkpoint the ledger, so that its one file is a whole backup, and make it read-only again."""
        self.execute("CHECKPOINT ledger")
        self.open_file("ledger", read_only=True)

    def revision(self, database: Database) -> int:
        return int(self.meta(database, "revision") or 0)

    def format_of(self, database: Database) -> int:
        return int(self.meta(database, "format_version") or 0)

    def change_settings(self, settings: Settings) -> None:
        """Apply and save new settings. Changes to the `privacy` section must go through `limits`."""
        released_in = self.meta("ledger", "timezone")
        if released_in not in (None, settings.city.timezone):
            if settings.city.timezone is not None:
                raise PgentError(
                    f"This home has released data in the time zone {released_in}, so city.timezone cannot become "
                    f"{settings.city.timezone}: the same posts would be released twice. Keep {released_in}."
                )
            settings = settings_file.changed(settings, {"city.timezone": released_in})
        if self.saves_settings:
            settings_file.save(self.home, settings)
            self.set_meta("warehouse", "min_confidence", settings.matching.min_confidence)
        self.settings = settings
