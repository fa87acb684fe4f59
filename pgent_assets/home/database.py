"""A DuckDB connection with the home's files attached under their own names."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from pgent_assets.home.paths import log_of
from pgent_lib.catalog import FORMAT_VERSIONS, tables_in
from pgent_lib.catalog.table import Database, Table, quoted
from pgent_lib.core.drafts import replacing
from pgent_lib.core.errors import PgentError
from pgent_lib.core.session import Session

if TYPE_CHECKING:
    import polars as pl

STORAGE_VERSION = "v1.2.0"  # DuckDB 1.x cannot open the default format of 2.x
_LOCKED = re.compile(r"\block\b|used by another process|already open in", re.IGNORECASE)


class LockedError(PgentError):
    """Another process has the file open."""


class DamagedError(PgentError):
    """The file is not one of ours, or not whole."""


class Connection(Session):
    """A session that attaches, builds and describes the home's files."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._remembered: dict[str, list[tuple]] = {}
        super().__init__(connection)

    def execute(self, sql: str, **arguments: Any) -> None:
        self._remembered.clear()
        super().execute(sql, **arguments)

    def remembered(self, sql: str) -> list[tuple]:
        """Run a query, and cache its rows until the next statement that can write."""
        if sql not in self._remembered:
            self._remembered[sql] = self.rows(sql)
        return self._remembered[sql]

    def confine(self, spill: Path | None, memory_mb: int) -> None:
        self.execute("SET temp_directory = $spill", spill=str(spill or ""))
        self.execute(f"SET memory_limit = '{memory_mb}MB'")
        self.execute("SET allocator_background_threads = true")  # or freed memory stays with DuckDB all run long

    def change(self, sql: str) -> int:
        """Run a statement, and return how many rows it changed."""
        self._remembered.clear()
        return self.connection.execute(sql).fetchall()[0][0]

    def insert(self, table: Table, frame: "pl.DataFrame") -> None:
        self.execute(f"INSERT INTO {table} BY NAME FROM new_rows", new_rows=frame.select(table.names))

    def meta(self, database: Database, key: str) -> str | None:
        return dict(self.remembered(f'SELECT "key", "value" FROM {database}.meta')).get(key)

    def set_meta(self, database: Database, key: str, value: object) -> None:
        if self.meta(database, key) != str(value):
            self.execute(
                f"""MERGE INTO {database}.meta USING (SELECT $key AS "key", $value AS "value") USING ("key")
                WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT""",
                key=key,
                value=str(value),
            )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN")
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):  # a full disk has ended the transaction already
                self.execute("ROLLBACK")
            raise
        self.execute("COMMIT")

    def attach(self, database: Database, path: Path, *, read_only: bool) -> int:
        """Attach a file, and return its format version, which may be an older one."""
        try:
            self.execute(f"ATTACH {quoted(str(path))} AS {database} (TYPE duckdb, READ_ONLY {read_only})")
            version = int(self.meta(database, "format_version") or 0)
        except duckdb.Error as error:
            self.detach(database)
            if _LOCKED.search(str(error).replace(str(path), "")):
                raise LockedError(f"Another program has {path} open.") from None
            cause = str(error).partition("\n")[0]
            raise DamagedError(f"{path} cannot be opened as a P-GENT {database} file. Restore it. ({cause})") from None
        if not 1 <= version <= FORMAT_VERSIONS[database]:
            raise PgentError(f"{path} has format version {version}, which is newer than this P-GENT. Upgrade P-GENT.")
        return version

    @contextmanager
    def attached(self, database: Database, path: Path) -> Iterator[None]:
        """Read a released file for a moment, as it was built.

        A reader who opened it for writing, as DuckDB's shell does by default, locks it and may leave a log of their own
        changes beside it. Then a copy is read.
        """
        with ExitStack() as stack:
            try:
                if log_of(path).exists():
                    raise LockedError
                self.attach(database, path, read_only=True)
            except LockedError:
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                self.attach(database, Path(shutil.copy(path, folder)), read_only=True)
            stack.callback(self.detach, database)
            yield

    def attach_empty(self, database: Database) -> None:
        self.execute(f"ATTACH ':memory:' AS {database}")
        self.create_tables(database, with_comments=False)

    def detach(self, database: str) -> None:
        self.execute(f"DETACH DATABASE IF EXISTS {database}")

    @contextmanager
    def building(self, path: Path, name: str) -> Iterator[None]:
        """An empty database called `name`, which replaces the file once it is whole."""
        with replacing(path) as draft:
            self.execute(f"ATTACH {quoted(str(draft))} AS {name} (storage_version '{STORAGE_VERSION}')")
            try:
                yield
                self.execute(f"CHECKPOINT {name}")
                log_of(path).unlink(missing_ok=True)  # it belongs to the old file
            finally:
                with suppress(duckdb.Error):
                    self.detach(name)

    def create_tables(self, database: Database, *, with_comments: bool = True) -> None:
        with self.connection.cursor() as cursor:
            ddl = "; ".join(table.ddl(with_comments=with_comments) for table in tables_in(database))
            stamp = f"INSERT INTO meta VALUES ('format_version', '{FORMAT_VERSIONS[database]}')"
            cursor.execute(f"USE {database}; BEGIN; {ddl}; {stamp}; COMMIT")


@contextmanager
def reading_alone(database: Database, path: Path) -> Iterator[Connection]:
    """Yield a connection that sees one released file and nothing else."""
    with duckdb.connect() as connection, (reader := Connection(connection)).attached(database, path):
        yield reader
