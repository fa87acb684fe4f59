"""What every asset takes from its table's declaration, and the guard that keeps private data out of the logs."""

import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import dagster as dg

from pgent_assets.home.failures import safe_message
from pgent_assets.home.store import Store
from pgent_lib.catalog.table import Table

CHECK = "valid_rows"
Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def described(table: Table, group: str) -> dict[str, Any]:
    """Arguments that both `dg.asset` and `dg.AssetSpec` take."""
    columns = [
        dg.TableColumn(c.name, c.type, c.description, dg.TableColumnConstraints(nullable=c.nullable))
        for c in table.columns
    ]
    return {
        "key": table.name,
        "description": table.description,
        "group_name": group,
        "kinds": {"duckdb"},
        "metadata": {"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": str(table)},
    }


def check_spec(table: Table) -> dg.AssetCheckSpec:
    description = f"No rows with: {'; '.join(table.rules())}."
    return dg.AssetCheckSpec(CHECK, asset=table.name, description=description, blocking=True)


def check_rows(store: Store, table: Table, where: str = "true", **arguments: Any) -> dg.AssetCheckResult:
    """Only counts are reported: a failing row could identify someone."""
    rules = table.rules()
    (counts,) = store.rows(f"SELECT {', '.join(rules.values())} FROM {table} WHERE {where}", **arguments)
    metadata = dict(zip(rules, counts, strict=True))
    return dg.AssetCheckResult(asset_key=table.name, check_name=CHECK, passed=not any(counts), metadata=metadata)


def guarded(compute: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Dagster stores a failure's message, so it gets the safe one."""

    @functools.wraps(compute)
    def wrapper(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            return compute(*arguments, **keywords)
        except Exception as error:
            if os.environ.get("PGENT_DEBUG"):
                raise
            message = safe_message(error)
        raise dg.Failure(message)  # outside the handler, so that the original is not chained

    return wrapper
