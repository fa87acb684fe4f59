"""SQL on a DuckDB connection, with parameters and frames by name, and the SQL form of shared rules."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any

import duckdb

from pgent_lib.catalog.posts import LAT, LON
from pgent_lib.core.boxes import holds
from pgent_lib.core.slots import number_from_epoch

if TYPE_CHECKING:
    import polars as pl


class Session:
    """Runs SQL. Keyword arguments are `$parameters`, except frames, which appear as tables of that name."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    def execute(self, sql: str, **arguments: Any) -> None:
        with self._bound(arguments) as parameters:
            self.connection.execute(sql, parameters)

    def rows(self, sql: str, **arguments: Any) -> list[tuple]:
        with self._bound(arguments) as parameters:
            return self.connection.sql(sql, params=parameters).fetchall()

    def value(self, sql: str, **arguments: Any) -> Any:
        rows = self.rows(sql, **arguments)
        return rows[0][0] if rows else None

    def frame(self, sql: str, **arguments: Any) -> "pl.DataFrame":
        with self._bound(arguments) as parameters:
            return self.connection.sql(sql, params=parameters).pl()

    @contextmanager
    def _bound(self, arguments: dict[str, Any]) -> Iterator[dict[str, Any]]:
        with ExitStack() as frames:
            parameters = {}
            for name, argument in arguments.items():
                if hasattr(argument, "to_arrow"):
                    self.connection.register(name, argument.to_arrow())
                    frames.callback(self._unregister, name)
                else:
                    parameters[name] = argument
            yield parameters

    def _unregister(self, name: str) -> None:
        with suppress(duckdb.Error):  # an aborted transaction must not hide the error that aborted it
            self.connection.unregister(name)


def in_box(lat: str = LAT, lon: str = LON) -> str:
    """SQL that tests whether a point lies in the parameter `$box`."""
    edges: Any = [duckdb.SQLExpression(f"$box[{edge}]") for edge in range(1, 5)]
    return str(holds(edges, duckdb.SQLExpression(lat), duckdb.SQLExpression(lon)))


def slot_number(column: str) -> str:
    """SQL for the slot number of a column of slots."""
    return str(number_from_epoch(duckdb.SQLExpression(f"epoch_us({column})")))
