"""Our definitions on a Dagster instance that knows nothing of P-GENT. The test runs this file in a new process."""

import inspect
import os
import shutil
import subprocess
import sys


def test_the_definitions_patch_nothing_show_their_lineage_and_backfill_a_week(
    ingested_home, unreleased, stage_tables, tmp_path
):
    home = shutil.copytree(ingested_home, tmp_path / "home")
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    environment = os.environ | {"PGENT_HOME": str(home), "DAGSTER_HOME": str(tmp_path)}
    subprocess.run([sys.executable, __file__], env=environment, check=True)
    assert stage_tables(home) == stage_tables(unreleased, "slot >= '2017-04-12' AND slot < '2017-04-19'")
    assert not (home / "dagster/history").exists()


def dagsters_functions():
    modules = [module for name, module in sys.modules.items() if name.startswith("dagster")]
    owners = modules + [value for module in modules for value in vars(module).values() if inspect.isclass(value)]
    return {
        (owner, name): value for owner in owners for name, value in vars(owner).items() if inspect.isfunction(value)
    }


def backfill_a_week():
    import dagster as dg
    import dagster._core.execution.job_backfill

    before = dagsters_functions()
    from pgent_assets.definitions import defs

    graph, geocodes = defs.resolve_asset_graph(), dg.AssetKey("geocodes")
    assert {dg.AssetKey("posts"), dg.AssetKey("clusters")} < graph.get(geocodes).parent_keys
    assert {dg.AssetKey("events"), dg.AssetKey("counts")} < graph.get(geocodes).child_keys
    week = {
        "dagster/asset_partition_range_start": "2017-04-12-02:00",
        "dagster/asset_partition_range_end": "2017-04-18-22:00",
    }
    with dg.DagsterInstance.get() as instance:
        assert type(instance.event_log_storage).__module__.startswith("dagster.")
        assert defs.resolve_job_def("backfill").execute_in_process(instance=instance, tags=week).success
        assert len(instance.get_materialized_partitions(geocodes)) == 42
    assert before.items() <= dagsters_functions().items()


if __name__ == "__main__":
    backfill_a_week()
