"""Materializing the assets in this process, on a store that is already open."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import dagster as dg

from pgent_assets.home.store import Store
from pgent_assets.orchestration.graph import build_assets
from pgent_assets.orchestration.instance import open_instance
from pgent_assets.orchestration.internals import OF_OUR_DEFINITIONS, RANGE
from pgent_assets.orchestration.jobs import job_for
from pgent_assets.orchestration.partitions import key_of
from pgent_assets.orchestration.resources import definitions_for, sharing
from pgent_lib.core.errors import PgentError

_LAUNCHED_BY = ("dagster/sensor_name", "dagster/schedule_name")


def materialize(
    store: Store, assets: Mapping[str, Mapping[str, Any]], slots: Sequence[int] = ()
) -> dg.ExecuteInProcessResult:
    """One Dagster run of the named assets, each with its config, over consecutive slots if they are partitioned."""
    tags = OF_OUR_DEFINITIONS | _inherited_tags()
    if slots:
        edges = (key_of(number, store.settings.city.zone) for number in (slots[0], slots[-1]))
        tags |= dict(zip(RANGE, edges, strict=True))
    name = job_for(assets)
    definitions = definitions_for(
        store.home, assets=build_assets(store.home, store.settings, assets), jobs=[dg.define_asset_job(name)]
    )
    with open_instance(store.home) as instance, sharing(store):
        result = definitions.resolve_job_def(name).execute_in_process(
            {
                "ops": {name: {"config": values} for name, values in assets.items() if values},
                "loggers": {"console": {}},
            },
            instance=instance,
            tags=tags,
            raise_on_error=False,
        )
    if not result.success:
        raise PgentError(_cause(result))
    return result


def _inherited_tags() -> dict[str, str]:
    """The runs that `catch_up` starts show the sensor or schedule that started it."""
    with suppress(dg.DagsterInvariantViolationError):
        return {key: value for key, value in dg.OpExecutionContext.get().run.tags.items() if key in _LAUNCHED_BY}
    return {}


def _cause(result: dg.ExecuteInProcessResult) -> str:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data and failure.user_failure_data.description:
            return failure.user_failure_data.description
        if failure.error and failure.error.cls_name != "DagsterExecutionInterruptedError":
            return (failure.error.cause or failure.error).message.strip()
    return "The run was interrupted. Finished slots are kept; run it again to go on."
