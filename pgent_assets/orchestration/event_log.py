"""Dagster's SQLite event log, made quick enough for thousands of partitions in one run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as db
from dagster import EventLogEntry
from dagster._core.definitions.data_version import DATA_VERSION_TAG
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlEventLogStorageTable

FINGERPRINT = "fingerprint"


class EventLog(ConsolidatedSqliteEventLogStorage):
    """Keeps its connections open and writes a range's materializations in one transaction.

    Dagster gives every partition of a range run the same data version. Here each takes its `fingerprint` metadata.
    """

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        folder = Path(base_dir) / "history"
        self._engine = db.create_engine(
            db.URL.create("sqlite", database=str(folder / "event_log.db")),
            connect_args={"timeout": 60},
            max_overflow=-1,
        )
        # With a write-ahead log, NORMAL can lose the last events in a power cut but cannot corrupt the file.
        db.event.listen(self._engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=NORMAL"))
        super().__init__(str(folder), inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    @contextmanager
    def _connect(self) -> Iterator[db.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        return db.inspect(self._engine).has_table(table_name)

    def store_event(self, event: EventLogEntry) -> None:
        super().store_event(_versioned(event))

    def store_event_batch(self, events: Sequence[EventLogEntry]) -> None:
        """A batch holds the materializations of one asset."""
        rows = [self._event_to_row(_versioned(event)) for event in events]
        insert = SqlEventLogStorageTable.insert().returning(SqlEventLogStorageTable.c.id)
        with self._connect() as connection:
            ids = sorted(connection.execute(insert, rows).scalars())
            self._store_asset_event_tags(connection, events, ids)
            self._store_asset_event(connection, events[-1], ids[-1])

    def dispose(self) -> None:
        super().dispose()
        self._engine.dispose()


def _versioned(event: EventLogEntry) -> EventLogEntry:
    materialization = event.asset_materialization
    if materialization and FINGERPRINT in materialization.metadata:
        materialization.tags[DATA_VERSION_TAG] = materialization.metadata[FINGERPRINT].value  # type: ignore[index]
    return event
