"""Keeping a home, and what the UI shows of it, up to date while the UI runs."""

import datetime as dt
import time
from itertools import takewhile
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field

from pgent_assets.assets.common import day_of, guarded
from pgent_assets.home import input_state, limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.orchestration import pipeline, status
from pgent_assets.orchestration.graph import slot_partitions
from pgent_assets.orchestration.mirror import mirror_if_free
from pgent_assets.orchestration.resources import StoreParam
from pgent_assets.planning import stages
from pgent_assets.planning.freshness import Freshness
from pgent_assets.planning.timeline import Timeline
from pgent_lib.core import slots
from pgent_lib.core.errors import PgentError
from pgent_lib.core.hashing import fingerprint_of
from pgent_lib.reading.files import find_gazetteers, find_inputs

QUIET_S = 3  # a file changed more recently than this may still be being written
RETRY_PAUSES_S = 0, 60, 300, 900, 3600  # after one failed run in a row, after two, and so on
_DONE = "done"  # ends the inbox's cursor, after the stamps of its files and of the settings
RECENT = dt.timedelta(days=7)


class CatchUpConfig(dg.Config):
    files: list[str] = Field([], description="Files, folders or globs of posts to read, besides the home's inbox.")
    places: list[str] = Field([], description="Gazetteer files or globs to add.")
    first_day: str | None = Field(None, description="First local date to bring up to date, as 2017-04-22.")
    last_day: str | None = Field(None, description="Last local date, included.")
    settings: dict[str, Any] = Field({}, description="Such as {city.name: Nairobi}, but not privacy. They are saved.")
    only_new_posts: bool = Field(False, description="If privacy.release is true, release only the slots of new posts.")
    closed_at: str | None = Field(None, description="From the schedule: the slot that ended then counts as new.")


@dg.op(description="New posts add partitions, so it launches the asset runs itself.")
@guarded
def ingest_and_materialize(config: CatchUpConfig, store: StoreParam) -> None:
    days = day_of(config.first_day), day_of(config.last_day)
    if any(key.startswith("privacy") for key in config.settings):
        raise PgentError("This job does not change privacy settings. Use a job that spends, or a command.")
    limits.set_settings(store, config.settings)
    before, known = Timeline(store), status.refused_files(store)
    store.awaits_gazetteer = bool(config.places)
    pipeline.ingest(store, find_inputs(config.files))
    timeline = Timeline(store)
    new = timeline.grown_since(before)
    if config.closed_at:
        new.add(slots.number_at(dt.datetime.fromisoformat(config.closed_at), timeline.zone) - 1)
    refusals = [refusal for refusal in status.refused_files(store) if refusal not in known]
    if timeline.count("posts") or not refusals:
        places = find_gazetteers(config.places)
        pipeline.run(store, [], *days, places=places, releasable=new if config.only_new_posts else None)
    if refusals:
        raise PgentError("\n".join(refusals))


@dg.job
def catch_up() -> None:
    """`pgent run`: reads the inbox, then materializes what is missing or stale.

    It spends nothing unless privacy.release is true.
    """
    ingest_and_materialize()


def inbox_sensor(home: Home) -> dg.SensorDefinition:
    @dg.sensor(job=catch_up, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
    def inbox(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run when the files in the home's inbox change, and again until they are read and processed."""
        files = home.inbox_files()
        stamps, seen = [_stamp(files), _stamp([home.settings])], (context.cursor or "").split()
        if not files or seen == [*stamps, _DONE]:
            return dg.SkipReason("No new files.")
        if any(0 <= time.time() - file.stat().st_mtime < QUIET_S for file in files):
            return dg.SkipReason("A file is still being written.")
        if stamps[0] in seen:
            own = dg.RunsFilter(job_name=catch_up.name, tags={"dagster/sensor_name": "inbox"})
            runs = context.instance.get_run_records(own, limit=len(RETRY_PAUSES_S))
            if runs and not runs[0].dagster_run.is_finished:
                return dg.SkipReason("A run is reading the files.")
            failed = list(takewhile(lambda run: not run.dagster_run.is_success, runs))
            pause = (failed[0].end_time or 0) + RETRY_PAUSES_S[len(failed) - 1] - time.time() if failed else 0
            if seen == stamps and pause > 0:
                return dg.SkipReason(f"The last run failed. Trying again in {pause:.0f} s, or when pgent.toml changes.")
            try:
                if not _has_work(home, after_failure=bool(failed) and _DONE not in seen):
                    context.update_cursor(" ".join([*stamps, _DONE]))
                    return dg.SkipReason("No new files.")
            except PgentError as refusal:  # a run would only wait, or fail as the check `home_opens` does
                return dg.SkipReason(str(refusal))
        context.update_cursor(" ".join(stamps))
        return _request()

    return inbox


def _has_work(home: Home, *, after_failure: bool) -> bool:
    """Whether a file in the inbox is unread, or a failed run has left slots to compute."""
    if not home.file("warehouse").exists():
        return True
    with open_store(home, read_only=True, wait=None) as store:
        freshness = Freshness(store)
        slots = freshness.timeline.closed_slots() if after_failure else []
        private = (stage for stage in stages.wanted(store.settings) if not stage.is_release)
        return bool(input_state.unread(store, [])) or any(freshness.outdated(stage, slots) for stage in private)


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
        except PgentError as refusal:  # the check `home_opens` shows it, unless the home is only busy
            return dg.SkipReason(str(refusal))
        context.update_cursor(stamp)
        return dg.SkipReason("The UI agrees with the home's files.")

    return mirror


def slot_schedule(home: Home) -> dg.ScheduleDefinition:
    @dg.schedule(
        job=catch_up,
        cron_schedule=slots.CRON,
        execution_timezone=slot_partitions(home).timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def closed_slot(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Processes each slot once it has closed, and whatever is stale in the week before."""
        now, span = context.scheduled_execution_time, home.read_span()
        if "stop" not in span or slots.start_of(span["stop"], span["zone"]) <= now - RECENT:
            return dg.SkipReason("The home has no recent posts.")
        return _request(first_day=(now - RECENT - slots.SLOT).date().isoformat(), closed_at=now.isoformat())

    return closed_slot


def _request(**values: Any) -> dg.RunRequest:
    config = CatchUpConfig(only_new_posts=True, **values)
    return dg.RunRequest(run_config=dg.RunConfig(ops={ingest_and_materialize.name: config}))


def _stamp(files: list[Path]) -> str:
    return fingerprint_of(
        [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
    )
