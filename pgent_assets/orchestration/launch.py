"""Materializing the assets in this process, on a store that is already open."""

from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from pgent_assets.home.store import Store
from pgent_assets.orchestration import instance
from pgent_assets.orchestration.graph import build_assets
from pgent_assets.orchestration.partitions import key_of
from pgent_lib.core.errors import PgentError


def materialize(store: Store, assets: Mapping[str, Mapping[str, Any]], slots: Sequence[int] = ()) -> None:
    """One Dagster run of the named assets, each with its config, over consecutive slots if they are partitioned."""
    tags = {instance.HOLDS_LOCK: "true"}
    if slots:
        first, last = (key_of(number, store.settings.city.zone) for number in (slots[0], slots[-1]))
        tags |= {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}
    with instance.open_instance(store.home) as dagster:
        instance.close_killed_runs(dagster)
        result = dg.materialize(
            build_assets(store.home, assets),
            instance=dagster,
            resources={"store": dg.ResourceDefinition.hardcoded_resource(store)},
            run_config={
                "ops": {name: {"config": values} for name, values in assets.items() if values},
                "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
            },
            tags=tags,
            raise_on_error=False,
        )
    if not result.success:
        raise PgentError(_cause(result))


def _cause(result: dg.ExecuteInProcessResult) -> str:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        if failure.user_failure_data and failure.user_failure_data.description:
            return failure.user_failure_data.description
        if failure.error and failure.error.cls_name != "DagsterExecutionInterruptedError":
            return (failure.error.cause or failure.error).message.strip()
    return "The run was interrupted. Finished slots are kept; run it again to go on."
