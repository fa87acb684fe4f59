"""How assets reach the home's DuckDB files: ours through `store`, and users' own through `duckdb`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg
from dagster_duckdb import DuckDBResource
from duckdb import DuckDBPyConnection

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store, log
from pgent_assets.orchestration import mirror, standing
from pgent_assets.orchestration.internals import log_with_links
from pgent_lib.core.errors import PgentError


class LogEntry(NamedTuple):
    text: str
    links: dict[str, str]


StoreParam = dg.ResourceParam[Store]
PreviewsParam = dg.ResourceParam[list[LogEntry]]
_open: dict[Home, Store] = {}  # a process that waited for a home which it holds itself would wait for ever


@contextmanager
def sharing(store: Store) -> Iterator[Store]:
    """Meanwhile, the resources of this process use the open store."""
    with ExitStack() as stack:
        if store.home not in _open:
            _open[store.home] = store
            stack.callback(_open.pop, store.home)
        yield store


class HomeDuckDB(DuckDBResource):
    """dagster-duckdb's resource, made to wait for its turn in the home and to close after an error."""

    @contextmanager
    def get_connection(self) -> Iterator[DuckDBPyConnection]:
        with self.get_store() as store, store.connection.cursor() as cursor:
            cursor.execute("USE warehouse; SET TimeZone = 'UTC'")
            yield cursor

    @contextmanager
    def get_store(self, wait: Callable[[str], None] = log.warning) -> Iterator[Store]:
        home = Home(Path(self.database).parent)
        if home in _open:
            yield _open[home]
            return
        # The store attaches the files itself, so that it can migrate and replace them.
        unattached = DuckDBResource(database=":memory:", connection_config=self.connection_config)
        with (
            unattached.get_connection() as connection,
            open_store(home, connection, wait=wait) as store,
            sharing(store),
        ):
            yield store


@dg.resource(required_resource_keys={"duckdb"}, description="The home's settings and files, held for the whole run.")
def store_resource(context: dg.InitResourceContext) -> Iterator[Store | PgentError]:
    """A refusal is left to the steps to raise. From here, Dagster would show two stack traces before it."""
    assert context.log and context.instance
    is_outermost = not _open  # whoever opened the home mirrors it, once for all the runs within
    with ExitStack() as stack:
        try:
            store = stack.enter_context(context.resources.duckdb.get_store(context.log.warning))
        except PgentError as refusal:
            yield PgentError(str(refusal))
            return
        standing.forget_mirrored(store.home)
        try:
            yield store
        finally:
            if is_outermost and store.saves_settings:
                mirror.mirror(store, context.instance, context.run.run_id if context.run else None)


@dg.resource(description="The previews of a run. They are logged last, since a run's page opens on the end of its log.")
def previews_resource(context: dg.InitResourceContext) -> Iterator[list[LogEntry]]:
    assert context.instance and context.run
    previews: list[LogEntry] = []
    yield previews
    for preview in previews:
        log_with_links(context.instance, context.run, *preview)


def definitions_for(home: Home, **parts: Any) -> dg.Definitions:
    return dg.Definitions(
        **parts,
        resources={
            "duckdb": HomeDuckDB(database=str(home.file("warehouse"))),
            "store": store_resource,
            "previews": previews_resource,
        },
        # DuckDB has one writer, and a process for each step would cost seconds of imports.
        executor=dg.in_process_executor,
        loggers={"console": dg.colored_console_logger.configured({"log_level": "CRITICAL"})},  # the UI has the log
    )
