"""Every use of Dagster's private modules, which is why its version is pinned.

Importing this changes nothing in Dagster. Three of its functions are replaced once our own event log is opened, and
one in our own server. None of them changes how a user's own assets behave.
"""

import datetime as dt
import functools
import itertools
import json
import os
import sqlite3
import string
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo

import dagster as dg
import sqlalchemy as db
from dagster._core.definitions import data_version as versions
from dagster._core.definitions.partitions.definition import time_window
from dagster._core.events import EngineEventData, StepMaterializationData
from dagster._core.execution import job_backfill
from dagster._core.execution.plan import execute_step
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus
from dagster._core.storage import tags
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from filelock import FileLock, Timeout

from pgent_lib.core import slots
from pgent_lib.core.drafts import replacing

DEFINITIONS = "pgent_assets.definitions"
CODE_VERSION, DATA_VERSION = versions.CODE_VERSION_TAG, versions.DATA_VERSION_TAG
SLOT_ROWS, TOTAL_ROWS = "dagster/partition_row_count", "dagster/row_count"
RANGE = tags.ASSET_PARTITION_RANGE_START_TAG, tags.ASSET_PARTITION_RANGE_END_TAG
PARTITION_TAGS = *RANGE, tags.PARTITION_NAME_TAG
RESUMING = "pgent/resuming"  # tags a retried run, which leaves the finished slots as they are
FROM_COMMAND = "pgent/from_command"  # tags a run whose errors are read in a terminal
RECORDED_IN_BULK = "pgent/recorded_in_bulk"  # tags the one materialization that a step leaves to Dagster
# Without it, a command's runs are missing from the pages of their jobs.
OF_OUR_DEFINITIONS = {tags.REPOSITORY_LABEL_TAG: f"__repository__@{DEFINITIONS}"}
BACKFILL_POLL_S = 0.5
_MATERIALIZED = dg.DagsterEventType.ASSET_MATERIALIZATION
_SHORT = "\x1fslot 1 "  # starts a slot's record, with its format version


class SlotRecord(NamedTuple):
    """A materialization in about 100 bytes. Dagster's own takes 2,000, and 0.7 ms to make."""

    run_id: str
    job: str
    asset: str
    code_version: str
    total_rows: int
    partition: str
    data_version: str
    rows: int

    def materialization(self) -> dg.AssetMaterialization:
        return dg.AssetMaterialization(
            self.asset,
            partition=self.partition,
            metadata={SLOT_ROWS: self.rows, TOTAL_ROWS: self.total_rows},
            tags={CODE_VERSION: self.code_version, DATA_VERSION: self.data_version},
        )


class EventLog(ConsolidatedSqliteEventLogStorage):
    """Dagster's SQLite event log, made quick and small enough for tens of thousands of partitions in one run."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self.folder = Path(base_dir) / "history"
        self._engine = db.create_engine(
            db.URL.create("sqlite", database=str(self.folder / "event_log.db")),
            connect_args={"timeout": 60},
            max_overflow=-1,
        )
        db.event.listen(self._engine, "connect", _prepare)
        self._held: list[FileLock] = []
        super().__init__(str(self.folder), inst_data)
        _replace(execute_step, "_get_output_asset_events", _last_slot_only)
        _replace(versions.CachingStaleStatusResolver, "_get_stale_causes_materialized", _causes_from_fingerprints)
        _replace(time_window, "cron_string_iterator", _slot_starts)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self) -> Iterator[db.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        return db.inspect(self._engine).has_table(table_name)

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()
        while self._held:
            _discard(self._held.pop())

    def store_slots(self, records: Sequence[SlotRecord]) -> None:
        """Record materializations in bulk. An ordinary one must follow, or Dagster will not notice the change."""
        if not records:
            return
        now = time.time()
        stamp = dt.datetime.fromtimestamp(now, dt.UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
        key = dg.AssetKey(records[0].asset).to_string()
        events = [(r.run_id, f"{_SHORT}{now} {' '.join(map(str, r))}", r.asset, r.partition) for r in records]
        with self._connect() as connection:
            connection.exec_driver_sql(
                f"""INSERT INTO event_logs
                (run_id, event, step_key, partition, dagster_event_type, timestamp, asset_key)
                VALUES (?, ?, ?, ?, '{_MATERIALIZED.value}', '{stamp}', '{key}')""",
                events,
            )
            first_id = connection.exec_driver_sql("SELECT max(id) FROM event_logs").scalar_one() + 1 - len(records)
            connection.exec_driver_sql(
                f"""INSERT INTO asset_event_tags (event_id, value, asset_key, key, event_timestamp)
                VALUES (?, ?, '{key}', '{DATA_VERSION}', '{stamp}')""",
                list(enumerate((record.data_version for record in records), first_id)),
            )

    def data_versions(self, asset: dg.AssetKey) -> dict[str, str]:
        latest = self.get_latest_tags_by_partition(asset, _MATERIALIZED, [DATA_VERSION])
        return {partition: own[DATA_VERSION] for partition, own in latest.items()}

    def wipe_asset_partitions(self, asset_key: dg.AssetKey, partition_keys: Sequence[str]) -> None:
        chosen = "FROM event_logs WHERE asset_key = ? AND partition IN (SELECT value FROM json_each(?))"
        arguments = asset_key.to_string(), json.dumps(list(partition_keys))
        with self._connect() as connection:
            connection.exec_driver_sql(
                f"DELETE FROM asset_event_tags WHERE event_id IN (SELECT id {chosen})", arguments
            )
            connection.exec_driver_sql(f"DELETE {chosen}", arguments)
        self.wipe_asset_cached_status(asset_key)

    @property
    def supports_partition_subset_in_asset_materialization_planned_events(self) -> bool:
        return True

    def get_latest_asset_partition_materialization_attempts_without_materializations(
        self, asset_key: dg.AssetKey, after_storage_id: int | None = None
    ) -> Mapping[str, tuple[str, int]]:
        """The slots that Dagster shows as running or failed. Here one event plans a whole range."""
        with self._connect() as connection:
            unfulfilled = connection.exec_driver_sql(
                """SELECT id, event FROM event_logs AS plan
                WHERE asset_key = ? AND dagster_event_type = 'ASSET_MATERIALIZATION_PLANNED' AND id > ?
                AND timestamp > (SELECT coalesce(wipe_timestamp, '') FROM asset_keys WHERE asset_key = plan.asset_key)
                AND partition IS NULL AND run_id NOT IN (
                    SELECT run_id FROM event_logs
                    WHERE dagster_event_type = 'STEP_SUCCESS' AND +step_key = plan.step_key
                ) ORDER BY id""",
                (asset_key.to_string(), after_storage_id or 0),
            ).all()
        attempts: dict[str, tuple[str, int]] = {}
        for plan_id, text in unfulfilled:
            plan = dg.deserialize_value(text, dg.EventLogEntry)
            if subset := plan.get_dagster_event().asset_materialization_planned_data.partitions_subset:
                attempts |= dict.fromkeys(subset.get_partition_keys(), (plan.run_id, plan_id))
        made = self.get_latest_storage_id_by_partition(asset_key, _MATERIALIZED) if attempts else {}
        return {partition: plan for partition, plan in attempts.items() if made.get(partition, 0) < plan[1]}

    def _store_asset_check_evaluation_planned(self, event: dg.EventLogEntry, event_id: int | None) -> None:
        """Dagster plans a check for each slot of a range, in 2 kB apiece, but evaluates it once."""
        inner = event.get_dagster_event()
        planned = inner.asset_check_planned_data
        if planned.partitions_subset and len(planned.partitions_subset) > 1:
            once = type(planned)(asset_key=planned.asset_key, check_name=planned.check_name)
            event = event._replace(dagster_event=inner._replace(event_specific_data=once))
        super()._store_asset_check_evaluation_planned(event, event_id)

    def unfinished_slots(self, asset: dg.AssetKey) -> dict[str, str]:
        """For each slot whose latest attempt has not materialized it, the run."""
        attempts = self.get_latest_asset_partition_materialization_attempts_without_materializations(asset)
        return {partition: run_id for partition, (run_id, _) in attempts.items()}

    def read_stale(self) -> dict[str, set[str | None]]:
        file = self.folder / "stale.json"
        return {name: set(own) for name, own in json.loads(file.read_text())["stale"].items()} if file.exists() else {}

    def save_stale(self, stale: Mapping[str, Sequence[str | None]]) -> None:
        """Store the stale partitions of each of our assets. None stands for an unpartitioned asset."""
        with replacing(self.folder / "stale.json") as draft:
            draft.write_text(json.dumps({"format_version": 1, "stale": stale}))

    def store_event(self, event: dg.EventLogEntry) -> None:
        if event.is_dagster_event and event.dagster_event_type == dg.DagsterEventType.RUN_START:
            self._held.append(self._run_lock(event.run_id))
            self._held[-1].acquire()
        super().store_event(event)
        os.utime(self.get_db_path())  # open pages of runs watch this file, but the event went to its write-ahead log

    def is_alive(self, run_id: str) -> bool:
        """A run's process holds a lock from its start, which the system releases however the process ends."""
        lock = self._run_lock(run_id)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            return True
        _discard(lock)
        return False

    def _run_lock(self, run_id: str) -> FileLock:
        return FileLock(self.folder / f"{run_id}.lock", thread_local=False)


def _discard(lock: FileLock) -> None:
    lock.release()
    with suppress(OSError):  # on Windows, while another process looks at it
        Path(lock.lock_file).unlink()


def _prepare(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous=NORMAL")  # a power cut can lose the last events, but not corrupt the file
    connection.text_factory = _expanded


def _expanded(stored: bytes) -> str:
    text = stored.decode()
    if not text.startswith(_SHORT):
        return text
    return _template().substitute(dict(zip(("time", *SlotRecord._fields), text[len(_SHORT) :].split(" "), strict=True)))


@functools.cache
def _template() -> string.Template:
    """Dagster's own serialization of a record, with gaps for its fields."""
    numbers = {"total_rows": 9001, "rows": 9002, "time": 9003.0}
    record = SlotRecord(*(numbers.get(field, f"gap_{field}") for field in SlotRecord._fields))  # type: ignore[arg-type]
    data = StepMaterializationData(record.materialization())
    event = dg.DagsterEvent(_MATERIALIZED.value, record.job, event_specific_data=data, step_key=record.asset)
    entry = dg.EventLogEntry(None, "DEBUG", "", record.run_id, numbers["time"], record.asset, record.job, event)
    text = dg.serialize_value(entry).replace("gap_", "$")
    for field, number in numbers.items():
        text = text.replace(str(number), f"${field}")
    return string.Template(text)


def event_log(instance: dg.DagsterInstance) -> EventLog | None:
    """None if the user has chosen another storage, which then works in Dagster's ordinary way."""
    log = instance.event_log_storage
    return log if isinstance(log, EventLog) else None


def is_retry(run: dg.DagsterRun) -> bool:
    """Whether it re-executes an earlier run or backfill."""
    return bool(run.parent_run_id) or tags.PARENT_BACKFILL_ID_TAG in run.tags


def log_with_links(instance: dg.DagsterInstance, run: dg.DagsterRun, text: str, links: Mapping[str, str]) -> None:
    """Add an entry to a run's log. An ordinary one cannot hold a link."""
    metadata = {label: dg.MetadataValue.url(address) for label, address in links.items()}
    instance.report_engine_event(text, run, EngineEventData(metadata))


class Launcher(dg.DefaultRunLauncher):
    """Lets Dagster's run monitoring see that a run's process has died."""

    @property
    def supports_check_run_worker_health(self) -> bool:
        return event_log(self._instance) is not None

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        log = event_log(self._instance)
        if log and not log.is_alive(run.run_id):
            return CheckRunHealthResult(WorkerStatus.FAILED, "Its process ended. The next run finishes its work.")
        return CheckRunHealthResult(WorkerStatus.RUNNING)


@contextmanager
def serving(instance: dg.DagsterInstance) -> Iterator[tuple[Any, Callable[[], None]]]:
    """The web app, with the daemon's threads running, and a function that reloads the definitions for both.

    `dagster dev` needs five processes for this, and its daemon learns of new slots up to a minute late.
    """
    from dagster._core.workspace.context import WorkspaceProcessContext
    from dagster._core.workspace.load_target import ModuleTarget
    from dagster._daemon import controller
    from dagster_webserver.app import create_app_from_workspace_process_context

    controller.DEFAULT_DAEMON_INTERVAL_SECONDS = BACKFILL_POLL_S  # type: ignore[assignment]
    _replace(job_backfill, "create_backfill_run", _retry_range)
    target = ModuleTarget(DEFINITIONS, None, instance.root_directory, None)
    with (
        WorkspaceProcessContext(instance, target, dg.__version__, code_server_log_level="error") as workspace,
        controller.DagsterDaemonController(workspace, controller.create_daemons_from_instance(instance)),
    ):
        yield create_app_from_workspace_process_context(workspace), workspace.reload_workspace


@functools.cache
def _replace(owner: Any, name: str, replacement: Callable) -> None:
    """Replace one of Dagster's functions, once. The replacement gets the original as its first argument."""
    stock = getattr(owner, name)
    setattr(owner, name, functools.wraps(stock)(lambda *given, **named: replacement(stock, *given, **named)))


def _last_slot_only(stock: Callable, key: dg.AssetKey, partitions: Sequence[str], output: Any, *rest: Any) -> Any:
    """Skip the materializations that `EventLog.store_slots` has recorded already."""
    in_bulk = RECORDED_IN_BULK in (getattr(output, "tags", None) or {})
    return stock(key, partitions[-1:] if in_bulk else partitions, output, *rest)


def _causes_from_fingerprints(stock: Callable, resolver: Any, key: Any) -> Iterator[versions.StaleCause]:
    """Dagster sees a changed setting as a new code version, but cannot tell which slots a late post reaches."""
    if not hasattr(resolver, "planned_stale"):
        log = event_log(resolver._instance)
        resolver.planned_stale = log.read_stale() if log else {}
    stale = resolver.planned_stale.get(key.asset_key.to_user_string())
    if stale is None:
        yield from stock(resolver, key=key)
        return
    made_by = resolver._get_current_data_provenance(key=key)
    if made_by and made_by.code_version and (cause := resolver._get_code_version_stale_cause(key=key)):
        yield cause._replace(reason="has new settings or code")
    elif key.partition_key in stale:
        yield versions.StaleCause(key, versions.StaleCauseCategory.DATA, "has new inputs or settings")


def _retry_range(stock: Callable, context: Any, instance: dg.DagsterInstance, *given: Any) -> dg.DagsterRun | None:
    """Re-execute a backfill of one of our jobs. Dagster fails on a range, and drops the configuration."""
    location, job, partitions, backfill, keys, run_tags, run_config = given
    first = instance.get_backfill(backfill.tags.get(tags.ROOT_BACKFILL_ID_TAG, ""))
    if first and not job.name.startswith("__"):  # users' assets are only in Dagster's hidden job
        run_config = first.run_config or run_config
        run_tags = {**run_tags, **({RESUMING: "true"} if backfill.from_failure else {})}
        backfill = backfill._replace(from_failure=False)
    return stock(context, instance, location, job, partitions, backfill, keys, run_tags, run_config)


def _slot_starts(stock: Callable, start_timestamp: float, cron_string: str, execution_timezone: str) -> Iterator[Any]:
    """The same times by arithmetic. Dagster's cron library adds seconds to each run and page of a long archive."""
    if cron_string != slots.CRON:
        return stock(start_timestamp, cron_string, execution_timezone)
    zone = execution_timezone
    first = slots.number_at(dt.datetime.fromtimestamp(start_timestamp, dt.UTC), zone)
    starts = (slots.start_of(number, zone).astimezone(ZoneInfo(zone)) for number in itertools.count(first))
    return itertools.dropwhile(lambda start: start.timestamp() < start_timestamp, starts)
