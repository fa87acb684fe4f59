"""Keeping a home up to date while the UI runs: a sensor on the inbox and a schedule at the end of each slot."""

import datetime as dt
import time

import dagster as dg

from pgent_assets.assets.common import guarded
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import pipeline
from pgent_assets.orchestration.resources import StoreParam
from pgent_lib.core import slots
from pgent_lib.core.hashing import fingerprint_of

QUIET_S = 3  # a file changed more recently than this may still be being written
RECENT = dt.timedelta(days=7)


class CatchUpConfig(dg.Config):
    first_day: str | None = None


@dg.op(description="Does what `pgent run` does. New posts add partitions, so it launches the asset runs itself.")
@guarded
def ingest_and_materialize(config: CatchUpConfig, store: StoreParam) -> None:
    pipeline.run(store, [], first_day=dt.date.fromisoformat(config.first_day) if config.first_day else None)


@dg.job(executor_def=dg.in_process_executor, description="Reads the inbox, then materializes what is missing or stale.")
def catch_up() -> None:
    ingest_and_materialize()


def inbox_sensor(home: Home) -> dg.SensorDefinition:
    @dg.sensor(job=catch_up, minimum_interval_seconds=10, default_status=dg.DefaultSensorStatus.RUNNING)
    def inbox(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when the files in the home's inbox change."""
        files = [(str(file), file.stat().st_size, file.stat().st_mtime) for file in home.inbox_files()]
        listing = fingerprint_of(files)
        if not files or listing == context.cursor:
            return dg.SkipReason("No new files.")
        if any(0 <= time.time() - changed < QUIET_S for _, _, changed in files):
            return dg.SkipReason("A file is still being written.")
        context.update_cursor(listing)
        return dg.RunRequest()

    return inbox


def slot_schedule(partitions: dg.TimeWindowPartitionsDefinition, home: Home) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=catch_up,
        cron_schedule=slots.CRON,
        execution_timezone=partitions.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def closed_slot(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Processes each slot once it has closed. It looks a week back, so it never releases an old archive unasked."""
        if partitions.end is not None or not home.span.exists():
            return dg.SkipReason("The home has no recent posts.")
        first_day = (context.scheduled_execution_time - RECENT).date().isoformat()
        return dg.RunRequest(
            run_config=dg.RunConfig(ops={"ingest_and_materialize": CatchUpConfig(first_day=first_day)})
        )

    return closed_slot
