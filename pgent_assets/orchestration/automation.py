"""Keeping a home, and what the UI shows of it, up to date while the UI runs."""

import datetime as dt
import time
from pathlib import Path

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import guarded
from pgent_assets.home.database import LockedError
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import pipeline, standing
from pgent_assets.orchestration.mirror import mirror_if_free
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning.timeline import Timeline
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of

QUIET_S = 3  # a file changed more recently than this may still be being written
RECENT = dt.timedelta(days=7)


class CatchUpConfig(dg.Config):
    first_day: str | None = Field(None, description="First local date to bring up to date, as 2017-04-22.")
    last_day: str | None = Field(None, description="Last local date, included.")
    closed_at: str | None = Field(
        None, description="Set by the schedule: the posts of the slot that ended then are new."
    )


@dg.op(description="New posts add partitions, so it launches the asset runs itself.")
@guarded
def ingest_and_materialize(config: CatchUpConfig, store: StoreParam) -> None:
    try:
        days = [dt.date.fromisoformat(day) if day else None for day in (config.first_day, config.last_day)]
        closed_at = dt.datetime.fromisoformat(config.closed_at) if config.closed_at else None
    except ValueError:
        raise PgentError("Write first_day and last_day as 2017-04-22, and leave closed_at to the schedule.") from None
    before, known = Timeline(store), standing.refused_files(store)
    pipeline.ingest(store, [])
    timeline = Timeline(store)
    new = timeline.grown_since(before)
    if closed_at:
        new.add(slots.number_at(closed_at, timeline.zone) - 1)
    refusals = [refusal for refusal in standing.refused_files(store) if refusal not in known]
    if timeline.count("posts") or not refusals:
        pipeline.run(store, [], *days, releasable=new)
    if refusals:
        raise PgentError("\n".join(refusals))


@dg.job(executor_def=dg.in_process_executor)
def catch_up() -> None:
    """Reads the inbox, then materializes what is missing or stale, as `pgent run` does.

    It spends nothing unless privacy.release is true, and then only on the slots of new posts.
    """
    ingest_and_materialize()


def inbox_sensor(home: Home) -> dg.SensorDefinition:
    @dg.sensor(job=catch_up, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def inbox(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when the files in the home's inbox change."""
        files = home.inbox_files()
        if not files or _stamp(files) == context.cursor:
            return dg.SkipReason("No new files.")
        if any(0 <= time.time() - file.stat().st_mtime < QUIET_S for file in files):
            return dg.SkipReason("A file is still being written.")
        context.update_cursor(_stamp(files))
        return dg.RunRequest()

    return inbox


def mirror_sensor(home: Home) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    @guarded
    def mirror(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        """Makes the UI agree with `pgent status` after a change that no run has told it of. It starts no run."""
        watched = [home.settings, home.file("warehouse"), home.file("ledger"), *home.inbox_files()]
        stamp = f"{_stamp(watched)} {context.instance.event_log_storage.get_maximum_record_id()}"
        if stamp == context.cursor:
            return dg.SkipReason("Nothing has changed.")
        try:
            mirror_if_free(home, context.instance)
        except LockedError as busy:
            return dg.SkipReason(str(busy))
        context.update_cursor(stamp)
        return dg.SkipReason("The UI agrees with the home's files.")

    return mirror


def slot_schedule(partitions: dg.TimeWindowPartitionsDefinition, home: Home) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=catch_up,
        cron_schedule=slots.CRON,
        execution_timezone=partitions.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def closed_slot(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Processes each slot once it has closed, and whatever is stale in the week before."""
        if partitions.end is not None or "start" not in home.read_span():
            return dg.SkipReason("The home has no recent posts.")
        now = context.scheduled_execution_time
        config = CatchUpConfig(first_day=(now - RECENT).date().isoformat(), closed_at=now.isoformat())
        return dg.RunRequest(run_config=dg.RunConfig(ops={"ingest_and_materialize": config}))

    return closed_slot


def _stamp(files: list[Path]) -> str:
    return fingerprint_of(
        [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    )
