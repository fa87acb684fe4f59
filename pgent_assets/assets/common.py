"""What the assets share: descriptions and checks from the catalog, and error messages that quote no post."""

import datetime as dt
import functools
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import dagster as dg
from pydantic import Field

from pgent_assets.home import input_state
from pgent_assets.home.failures import is_interruption, safe_message
from pgent_assets.home.store import Store
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.internals import FROM_COMMAND
from pgent_assets.orchestration.ui_terms import in_ui_terms
from pgent_lib.catalog.table import Table
from pgent_lib.core.errors import PgentError

CHECK = "valid_rows"
SPENDS = (
    "With `spend: true` in its configuration, a run releases for good and charges the privacy budget. "
    "Any other run, and every retry, is a free preview."
)
Results = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


class ScopeConfig(dg.Config):
    """The configuration that counts and maps share."""

    topic: list[str] = Field([], description="Count only the authors who mention one of these, such as flood*.")
    first_day: str | None = Field(None, description="First local date, as 2017-04-22.")
    last_day: str | None = Field(None, description="Last local date, included.")


def table_assets(
    tables: Sequence[Table], group: str, deps: Sequence[str] = (), checked: Table | None = None, **options: Any
) -> Callable[[Callable], dg.AssetsDefinition]:
    """Make a function the asset of the tables that it writes. The first names it, and by default is the one checked."""
    checked = checked or tables[0]
    rules = f"No rows with: {'; '.join(checked.rules())}."
    check = dg.AssetCheckSpec(CHECK, asset=checked.name, description=rules, blocking=True)
    specs = [_spec(table, group, deps) for table in tables]
    define = dg.multi_asset(name=tables[0].name, specs=specs, check_specs=[check], **options)
    return lambda compute: define(guarded(compute))


def _spec(table: Table, group: str, deps: Sequence[str]) -> dg.AssetSpec:
    is_released = table.database != "warehouse"
    columns = [
        dg.TableColumn(c.name, c.type, c.description, dg.TableColumnConstraints(nullable=c.nullable))
        for c in table.columns
    ]
    return dg.AssetSpec(
        table.name,
        deps=deps,
        description=f"{table.description}\n\n{SPENDS}" if is_released else table.description,
        skippable=is_released,  # a preview materializes nothing
        group_name=group,
        kinds={"duckdb"},
        metadata={"dagster/column_schema": dg.TableSchema(columns), "dagster/table_name": str(table)},
    )


def materialized(store: Store, table: Table, metadata: dict | None = None, **fields: Any) -> dg.MaterializeResult:
    """The result for a table that was just written, with its row count, and its check if it has one."""
    is_checked = (
        dg.AssetCheckKey(dg.AssetKey(table.name), CHECK) in dg.AssetExecutionContext.get().assets_def.check_keys
    )
    with store.reading(table.database):
        metadata = {"dagster/row_count": store.value(f"SELECT count(*) FROM {table}"), **(metadata or {})}
    checks = [check_rows(store, table)] if is_checked else []
    return dg.MaterializeResult(asset_key=table.name, metadata=metadata, check_results=checks, **fields)


def check_rows(store: Store, table: Table, where: str = "true", **arguments: Any) -> dg.AssetCheckResult:
    """Check the table's rules. Only counts are reported, since a failing row could identify someone."""
    rules = table.rules()
    with store.reading(table.database):
        (counts,) = store.rows(f"SELECT {', '.join(rules.values())} FROM {table} WHERE {where}", **arguments)
    metadata = dict(zip(rules, counts, strict=True))
    return dg.AssetCheckResult(asset_key=table.name, check_name=CHECK, passed=not any(counts), metadata=metadata)


def require_posts(store: Store, *, by: str) -> None:
    """Refuse to run on stale posts, and save the city's settings if no earlier asset has."""
    if not input_state.posts_are_current(store):
        raise PgentError(f"{by} needs posts, which is missing or stale. Make it with `pgent run`.")
    settle_region(store)
    if store.settings.city != input_state.city_of_posts(store) or not store.settings.city.bbox:
        input_state.require_evidence(store)
        input_state.settle_city(store)


def settle_region(store: Store) -> None:
    """After an ingest alone, a home whose posts tell no city has yet to find its region and time zone."""
    if input_state.needs_region(store) and not store.settings.is_regional:
        pipeline.read_inputs(store)


def runs_alone() -> bool:
    """Whether the run has no other asset. Only then is it an error for an asset to have no input."""
    context = dg.OpExecutionContext.get()
    return context.job_def.asset_layer.executable_asset_keys == context.selected_asset_keys


def day_of(text: str | None) -> dt.date | None:
    """A date in a job's configuration."""
    try:
        return dt.date.fromisoformat(text) if text else None
    except ValueError:
        raise PgentError(f"{text!r} is not a date. Write it in quotes, as '2017-04-22'.") from None


def for_reader(message: str, config: dg.Config | None) -> str:
    """The message in the UI's terms, unless a command launched this run."""
    with suppress(dg.DagsterInvariantViolationError):  # a sensor has no run
        if FROM_COMMAND in dg.OpExecutionContext.get().run.tags:
            return message
    return in_ui_terms(message, type(config).model_fields if config else ())


def guarded(compute: Callable) -> Callable:
    """Replace an error by a failure whose message cannot quote a post, since Dagster stores it."""

    @functools.wraps(compute)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        try:
            if isinstance(refusal := keywords.get("store"), PgentError):
                raise refusal
            result = compute(*arguments, **keywords)
            return list(result) if inspect.isgenerator(result) else result
        except Exception as error:
            if is_interruption(error):  # or Dagster would go on with the other steps
                raise dg.DagsterExecutionInterruptedError from None
            if os.environ.get("PGENT_DEBUG"):
                raise
            message = safe_message(error)
        raise dg.Failure(for_reader(message, keywords.get("config")))  # outside the handler, so as not to chain it

    @functools.wraps(compute)
    def generator(*arguments: Any, **keywords: Any) -> Iterator[Any]:
        yield from wrapper(*arguments, **keywords)

    return generator if inspect.isgeneratorfunction(compute) else wrapper
