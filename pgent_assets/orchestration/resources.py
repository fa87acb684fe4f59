"""The one resource: the home's store, open for the length of a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from dagster_duckdb import DuckDBResource

from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.home.store import Store

StoreParam = dg.ResourceParam[Store]


class StoreResource(dg.ConfigurableResource):
    """Waits for its turn in the home, then attaches the warehouse and the ledger to a DuckDB connection."""

    home: str
    duckdb: DuckDBResource

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Store]:
        assert context.log
        with (
            self.duckdb.get_connection() as connection,
            open_store(Home(Path(self.home)), connection, wait=context.log.warning) as store,
        ):
            yield store
