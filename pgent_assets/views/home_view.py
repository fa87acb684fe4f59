"""A home as a notebook sees it. Each call opens the files that it needs and closes them again, so no run is held up."""

import html
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from pgent_assets.home import settings_file
from pgent_assets.home.database import Connection
from pgent_assets.home.opening import open_store, released_file
from pgent_assets.home.paths import Home
from pgent_assets.home.rollback_check import RELEASED
from pgent_lib.catalog import tables_in
from pgent_lib.catalog.mentions import MENTIONS
from pgent_lib.catalog.table import Database
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings

_SEARCH_ORDER: tuple[Database, ...] = ("warehouse", *RELEASED, "ledger")
_TABLES = [table for database in _SEARCH_ORDER for table in tables_in(database)]


def open_home(path: str | Path | None = None) -> "HomeView":
    """The home in a folder: by default `PGENT_HOME`, else `pgent_home`. A released file alone is home enough."""
    home = Home.locate(path)
    if not any(home.file(database).exists() for database in RELEASED):
        home.require_data()
    return HomeView(home)


@dataclass(frozen=True)
class Page:
    """A report, which a notebook shows in a frame of its own."""

    html: str = field(repr=False)
    height_px: int

    def _repr_html_(self) -> str:
        # Without a base, a link within the page would load the notebook's own address into the frame.
        page = html.escape(self.html.replace("<head>", '<head><base href="about:srcdoc">', 1))
        style = f"width: 100%; height: {self.height_px}px; border: 0"
        return f'<iframe title="P-GENT" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


@dataclass(frozen=True)
class HomeView:
    """A read of the warehouse or the ledger waits for a run that is under way. The released files never wait."""

    home: Home

    @property
    def settings(self) -> Settings:
        return settings_file.load(self.home)

    def tables(self) -> pl.DataFrame:
        """The file, name and description of each table."""
        files = self._files()
        rows = [(table.database, table.name, table.description) for table in _TABLES if table.database in files]
        return pl.DataFrame(rows, ["file", "table", "description"], orient="row")

    def table(self, name: str) -> pl.DataFrame:
        """A whole table. Where two files share a name, `ledger.releases` says which is meant."""
        named = [table for table in _TABLES if name in (table.name, str(table))]
        if not named:
            raise PgentError(
                f"No table is called {name!r}. Choose from: {', '.join(self.tables()['table'].unique().sort())}."
            )
        table = next((table for table in named if table.database in self._files()), named[0])
        if table is MENTIONS and not self.settings.mentions.are_wanted:
            warnings.warn(
                "This home makes no mentions yet. Use `pgent run --set mentions.keep_fresh=true`.", stacklevel=2
            )
        with self._reading([table.database]) as reader:
            return reader.frame(f"FROM {table}")

    def sql(self, query: str, /, **arguments: Any) -> pl.DataFrame:
        """A read-only query over all the files. An argument is a `$parameter` or, if it is a frame, a table."""
        frames = {name: pl.DataFrame(it) for name, it in arguments.items() if hasattr(it, "__arrow_c_stream__")}
        with self._reading(files := self._files()) as reader:
            reader.execute("SET search_path = $files", files=",".join(files))
            return reader.frame(query, **arguments | frames)

    def map(self, *, public: bool = False, height_px: int = 900) -> Page:
        """The page of `pgent report`. A notebook that keeps the private one among its outputs is private too."""
        from pgent_assets.views import reporting
        from pgent_lib.report.page import render

        if public:
            return Page(render(reporting.public_content(released_file(self.home, "public"))), height_px)
        with open_store(self.home, read_only=True) as store:
            content = reporting.private_content(store)
        return Page(render(content), height_px)

    def _files(self) -> list[Database]:
        return [database for database in _SEARCH_ORDER if self.home.file(database).exists()]

    @contextmanager
    def _reading(self, databases: Collection[Database]) -> Iterator[Connection]:
        released = {name: released_file(self.home, name) for name in databases if name in RELEASED}
        with ExitStack() as stack:
            if len(released) < len(databases):
                reader: Connection = stack.enter_context(open_store(self.home, read_only=True))
            else:
                reader = Connection(stack.enter_context(duckdb.connect()))
            for database, file in released.items():
                stack.enter_context(reader.attached(database, file))
            stack.callback(reader.execute, "USE memory")  # a file that is in use cannot be detached
            yield reader
