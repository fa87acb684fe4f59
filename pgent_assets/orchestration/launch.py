"""Materializing assets in this process, on a store that is already open."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import dagster as dg

from pgent_assets.home.store import Store
from pgent_assets.orchestration import status
from pgent_assets.orchestration.graph import build_assets, key_of
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.internals import FROM_COMMAND, OF_OUR_DEFINITIONS, RANGE
from pgent_assets.orchestration.jobs import job_for
from pgent_assets.orchestration.resources import Prepared, definitions_for
from pgent_lib.core.errors import PgentError

_LAUNCHED_BY = ("dagster/sensor_name", "dagster/schedule_name", FROM_COMMAND)


def materialize(
    store: Store, assets: Mapping[str, Mapping[str, Any]], slots: Sequence[int] = (), prepared: Prepared | None = None
) -> dg.ExecuteInProcessResult:
    """One Dagster run of the named assets, each with its config, over consecutive slots if they are partitioned.

    From within another run, it uses that run's instance, and names the sensor or schedule that started that run.
    """
    tags, outer = dict(OF_OUR_DEFINITIONS), None
    with suppress(dg.DagsterInvariantViolationError):
        outer = dg.OpExecutionContext.get()
        tags |= {key: value for key, value in outer.run.tags.items() if key in _LAUNCHED_BY}
    if not outer:
        tags[FROM_COMMAND] = "true"
    if slots:
        edges = (key_of(number, store.settings.city.zone) for number in (slots[0], slots[-1]))
        tags |= dict(zip(RANGE, edges, strict=True))
    name, chosen = job_for(assets), build_assets(store.home, store.settings, assets)
    definitions = definitions_for(store.home, store, prepared, assets=chosen, jobs=[dg.define_asset_job(name)])
    config = {"ops": {op: {"config": values} for op, values in assets.items() if values}, "loggers": {"console": {}}}
    status.forget_mirrored(store.home)
    instance = outer.instance if outer else store.kept_open(open_instance)
    result = definitions.resolve_job_def(name).execute_in_process(config, instance, tags=tags, raise_on_error=False)
    if result.success:
        return result
    if cause := _cause(result):
        raise PgentError(cause)
    # Dagster takes an interruption that it did not ask for as a failure, and would show the run's slots as failed.
    instance.report_run_canceled(result.dagster_run, "The run was interrupted.")
    instance.wipe_asset_cached_status([key for asset in chosen for key in asset.keys])
    if outer:
        raise dg.DagsterExecutionInterruptedError
    raise PgentError("The run was interrupted. Finished slots are kept; run it again to go on.")


def _cause(result: dg.ExecuteInProcessResult) -> str | None:
    """Why a run failed, or None if it was interrupted."""
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data and failure.user_failure_data.description:
            return failure.user_failure_data.description
        if failure.error and failure.error.cls_name != "DagsterExecutionInterruptedError":
            return (failure.error.cause or failure.error).message.strip()
    return None
