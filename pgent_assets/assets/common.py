"""What every asset takes from its table's declaration, and its guard against careless spending and leaky logs."""

import datetime as dt
import functools
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import dagster as dg

from pgent_assets.home import intake
from pgent_assets.home.failures import is_interruption, safe_message
from pgent_assets.home.store import Store
from pgent_assets.orchestration.graph import SPENDING
from pgent_assets.planning.stage import lineage
from pgent_assets.planning.stages import STAGES
from pgent_lib.catalog.table import Table
from pgent_lib.core.errors import PgentError

CHECK = "valid_rows"
_BENEATH_RELEASES = {"rejected_rows", "readings"}.union(*map(lineage, STAGES))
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


def require_posts(store: Store, *, by: str) -> None:
    """The first asset after them also settles the city."""
    if not intake.posts_are_current(store):
        raise PgentError(f"{by} needs posts, which is missing or stale. Launch the job catch_up, or use `pgent run`.")
    if store.settings.city != intake.city_of_posts(store) or not store.settings.city.bbox:
        intake.require_evidence(store)
        intake.settle_city(store)


def runs_alone() -> bool:
    """Then an asset that is given nothing to do should fail. Among many, it may simply not be needed."""
    context = dg.OpExecutionContext.get()
    return context.job_def.asset_layer.executable_asset_keys == context.selected_asset_keys


def day_of(text: str | None) -> dt.date | None:
    """A date in a job's configuration."""
    try:
        return dt.date.fromisoformat(text) if text else None
    except ValueError:
        raise PgentError(f"{text!r} is not a date. Write it in quotes, as '2017-04-22'.") from None


def guarded(compute: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Dagster stores a failure's message, so it gets the safe one."""

    @functools.wraps(compute)
    def wrapper(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        try:
            if isinstance(refusal := keywords.get("store"), PgentError):
                raise refusal
            _refuse_careless_spending()
            return compute(*arguments, **keywords)
        except Exception as error:
            if is_interruption(error):  # or Dagster would go on with the other steps
                raise dg.DagsterExecutionInterruptedError from None
            if os.environ.get("PGENT_DEBUG"):
                raise
            message = safe_message(error)
        raise dg.Failure(message)  # outside the handler, so that the original is not chained

    return wrapper


def _refuse_careless_spending() -> None:
    """Dagster's "Materialize all" takes in the releases too. It shows by assets that no release rests on."""
    try:
        context = dg.OpExecutionContext.get()
    except dg.DagsterInvariantViolationError:
        return
    if not context.has_assets_def or not SPENDING & {key.to_user_string() for key in context.selected_asset_keys}:
        return
    backfill = context.instance.get_backfill(context.run.tags.get("dagster/backfill", ""))
    launched = set((backfill and backfill.asset_selection) or context.job_def.asset_layer.executable_asset_keys)
    if {key.to_user_string() for key in launched - context.selected_asset_keys} - _BENEATH_RELEASES:
        raise PgentError(
            "This asset spends the privacy budget, so it does not run as part of a wider selection. Nothing was "
            "released. Materialize it alone, or launch its job, whose name ends in spends_budget."
        )
