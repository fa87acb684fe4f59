"""Dagster's resources. Our assets reach the home through `store`, and users' own through `duckdb`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import dagster as dg
from dagster_duckdb import DuckDBResource
from duckdb import DuckDBPyConnection

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store, log
from pgent_assets.orchestration import mirror, status
from pgent_assets.orchestration.internals import log_with_links
from pgent_lib.core.errors import PgentError

if TYPE_CHECKING:
    from pgent_assets.counts.exact import Answer
    from pgent_assets.release.accountant import Bill


class Prepared(NamedTuple):
    """What a command hands to the run that it launches. A run from the UI gets neither."""

    bill: "Bill | None" = None  # a release whose preview the user has accepted
    counts: "Answer | None" = None  # exact counts, computed while Dagster was loading


class LogEntry(NamedTuple):
    text: str
    links: dict[str, str]


StoreParam = dg.ResourceParam[Store]
PreparedParam = dg.ResourceParam[Prepared]
PreviewsParam = dg.ResourceParam[list[LogEntry]]
_open: dict[Home, Store] = {}  # a process that waited for a home which it holds itself would wait for ever


class HomeDuckDB(DuckDBResource):
    """dagster-duckdb's resource, made to wait for the home's lock and to close after an error."""

    @contextmanager
    def get_connection(self) -> Iterator[DuckDBPyConnection]:
        with self.get_store() as store, store.connection.cursor() as cursor:
            cursor.execute("USE warehouse; SET TimeZone = 'UTC'")
            yield cursor

    @contextmanager
    def get_store(self, wait: Callable[[str], None] = log.warning) -> Iterator[Store]:
        home = Home(Path(self.database).parent)
        with ExitStack() as stack:
            if home not in _open:
                # The store attaches the files itself, so that it can migrate and replace them.
                unattached = DuckDBResource(database=":memory:", connection_config=self.connection_config)
                connection = stack.enter_context(unattached.get_connection())
                _open[home] = stack.enter_context(open_store(home, connection, wait=wait))
                stack.callback(_open.pop, home)
            yield _open[home]


@dg.resource(required_resource_keys={"duckdb"}, description="The home's settings and files, held for the whole run.")
def store_resource(context: dg.InitResourceContext) -> Iterator[Store | PgentError]:
    """If the home does not open, the steps raise the error. From here, Dagster would show two stack traces first."""
    assert context.log and context.instance and context.run
    with ExitStack() as stack:
        try:
            store = stack.enter_context(context.resources.duckdb.get_store(context.log.warning))
        except PgentError as refusal:
            yield PgentError(str(refusal))
            return
        status.forget_mirrored(store.home)
        stack.callback(mirror.mirror, store, context.instance, context.run.run_id)
        yield store


@dg.resource(description="The previews of a run. They are logged last, since a run's page opens on the end of its log.")
def previews_resource(context: dg.InitResourceContext) -> Iterator[list[LogEntry]]:
    assert context.instance and context.run
    previews: list[LogEntry] = []
    yield previews
    for preview in previews:
        log_with_links(context.instance, context.run, *preview)


def definitions_for(
    home: Home, store: Store | None = None, prepared: Prepared | None = None, **parts: Any
) -> dg.Definitions:
    """Without an open `store`, each run opens the home."""
    return dg.Definitions(
        **parts,
        resources={
            "duckdb": HomeDuckDB(database=str(home.file("warehouse"))),
            "store": store or store_resource,
            "prepared": dg.ResourceDefinition.hardcoded_resource(prepared or Prepared(), Prepared.__doc__),
            "previews": previews_resource,
        },
        # DuckDB has one writer, and a process for each step would cost seconds of imports.
        executor=dg.in_process_executor,
        loggers={"console": dg.colored_console_logger.configured({"log_level": "CRITICAL"})},  # the UI has the log
    )
