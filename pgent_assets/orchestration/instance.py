"""The home's Dagster instance, shared by the command line and the UI."""

import os
from importlib.resources import files

import dagster as dg

from pgent_assets.home.paths import Home, replacing

HOLDS_LOCK = "pgent/holds_lock"  # tags the runs that start only once they hold the home's lock


def configure(home: Home) -> None:
    """Point this process and its children at the home. An existing `dagster.yaml` is the user's to edit."""
    home.create()
    os.environ["DAGSTER_HOME"] = str(home.dagster)
    config = home.dagster / "dagster.yaml"
    if not config.exists():
        with replacing(config) as draft:
            draft.write_bytes(files(__package__).joinpath(config.name).read_bytes())


def open_instance(home: Home) -> dg.DagsterInstance:
    configure(home)
    return dg.DagsterInstance.from_config(str(home.dagster))


def close_killed_runs(instance: dg.DagsterInstance) -> None:
    """Call it while holding the lock. A killed run would look active for ever and fill Dagster's queue."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished, tags={HOLDS_LOCK: "true"})):
        instance.report_run_failed(run, "The process ended before the run did. The next run finishes its work.")
