"""Bringing `posts` up to date with the input files, the withdrawals and the time zone."""

import datetime as dt
from pathlib import Path

import polars as pl

from pgent_assets.home import intake
from pgent_assets.home.store import Store
from pgent_assets.ingestion import arrivals, mistakes, withdrawals
from pgent_assets.planning.stages import STAGES
from pgent_assets.planning.timeline import Timeline
from pgent_lib.catalog.posts import IS_GEOTAG, POSTS, rejected_from
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_at
from pgent_lib.core.slots import number_of

_BY_SLOT = ("progress", *(stage.table for stage in STAGES if stage.recorded_in == "warehouse"))
_QUARTER_HOUR_US = 900_000_000  # every zone's slots start on one
_QUARTER = f"epoch_us(created_at) // {_QUARTER_HOUR_US}"


def ingest(store: Store, files: list[Path], *, any_city: bool) -> None:
    """A refused file costs only itself: the others load, and then the refusal is raised.

    A refused file in the inbox is listed in `rejected_rows` instead, so that it does not hold up the later ones.
    """
    named = {file.resolve() for file in files}
    unread = intake.unread(store, files)
    versions = [intake.file_version(store, file) for file in unread]
    refusals: dict[Path, str] = {}
    store.on_progress("posts", 0, 1)
    arrivals.begin(store)
    for source, file in enumerate(unread):
        try:
            arrivals.stage(store, file, source)
        except PgentError as refusal:
            refusals[file] = str(refusal)
            arrivals.drop(store, source)
        store.on_progress("posts", source + 1, len(unread) + 1)
    withdrawals.record(store, "SELECT kind, user_id, post_id FROM arrived_notices")
    withdrawals.screen(store, "arrivals")

    city = intake.inferred_city(store, "arrivals")
    while causes := mistakes.renamed_authors(store) | mistakes.misplaced(store, city, any_city):
        for source, cause in causes.items():
            refusals[unread[source]] = f"{unread[source]}: {cause}"
            arrivals.drop(store, source)
        city = intake.inferred_city(store, "arrivals")
    with store.transaction():
        copies = arrivals.merge_copies(store, unread)
        if rezoned := intake.city_of_posts(store).zone != city.zone:
            _change_zone(store, city.zone)
        _insert_arrivals(store, city.zone)
        _record_files(store, dict(zip(unread, versions, strict=True)), refusals, named)
        _digest_slots(store, only_arrivals=not (copies or rezoned) and intake.posts_are_current(store))
        store.set_meta("warehouse", "city", city.model_dump_json())
        store.set_meta("warehouse", "city_settings", store.settings.city.model_dump_json())
        _drop_departed_slots(store)
        store.set_meta("warehouse", "applied_tombstones", "unknown")  # until the steps below are done too
    arrivals.end(store)
    Timeline(store).save_span(store.home)
    store.set_meta("warehouse", "applied_tombstones", intake.tombstones(store))
    store.on_progress("posts", 1, 1)
    if messages := [message for file, message in refusals.items() if file in named]:
        raise PgentError("\n".join(messages))


def _calendar(store: Store, table: str, zone: str) -> pl.DataFrame:
    quarters = store.frame(f"SELECT DISTINCT {_QUARTER} AS quarter FROM {table}")
    instants = (quarters["quarter"] * _QUARTER_HOUR_US).cast(pl.Datetime("us", "UTC"))
    return quarters.with_columns(slot_at(instants, zone))


def _change_zone(store: Store, zone: str) -> None:
    store.execute(
        f"UPDATE posts SET slot = calendar.slot FROM calendar WHERE quarter = {_QUARTER}",
        calendar=_calendar(store, "posts", zone),
    )
    for table in _BY_SLOT:
        store.execute(f"DELETE FROM {table}")


def _insert_arrivals(store: Store, zone: str) -> None:
    calendar = _calendar(store, "arrivals", zone)
    for part in ("lat IS NOT NULL", "lat IS NULL"):  # stored apart, since most stages read the few geotags alone
        store.execute(
            f"""INSERT INTO posts BY NAME SELECT * EXCLUDE (source, quarter)
            FROM arrivals JOIN calendar ON quarter = {_QUARTER} WHERE {part}""",
            calendar=calendar,
        )


def _record_files(store: Store, versions: dict[Path, str], refusals: dict[Path, str], named: set[Path]) -> None:
    """A file's rejected rows are those of its latest reading. A refused file that the user named is tried again."""
    read = pl.DataFrame(
        [
            (str(file), version, refusals.get(file))
            for file, version in versions.items()
            if file not in named & refusals.keys()
        ],
        {"path": pl.String, "version": pl.String, "refusal": pl.String},
        orient="row",
    )
    for statement in (
        f"DELETE FROM rejected_rows USING read WHERE {rejected_from('path')}",
        "DELETE FROM ingested_files USING read WHERE file = path",
        "INSERT INTO ingested_files SELECT path, version FROM read",
        "INSERT INTO rejected_rows SELECT path, NULL, refusal FROM read WHERE refusal IS NOT NULL",
        "INSERT INTO rejected_rows SELECT file, line, reason FROM arrived_rejects",
    ):
        store.execute(statement, read=read)


def _digest_slots(store: Store, *, only_arrivals: bool) -> None:
    """If posts were only added, the slots before them stay as they are."""
    first = store.value("SELECT min(created_at)::TIMESTAMP - INTERVAL 1 DAY FROM arrivals") if only_arrivals else None
    since = first or dt.datetime.min
    store.execute("DELETE FROM slot_inputs WHERE slot >= $since", since=since)
    store.execute(
        f"""INSERT INTO slot_inputs
        SELECT slot, count(*), count_if(geotag), sum(digest), coalesce(sum(digest) FILTER (geotag), 0) FROM (
            SELECT slot, {IS_GEOTAG} AS geotag,
                hash({", ".join(POSTS.names)}) AS digest
            FROM posts WHERE slot >= $since
        ) GROUP BY slot ORDER BY slot""",
        since=since,
    )


def _drop_departed_slots(store: Store) -> None:
    """No run would ever replace the rows of slots that corrections or withdrawals have taken out of the archive."""
    timeline = Timeline(store)
    done = {slot for (slot,) in store.rows("SELECT DISTINCT slot FROM progress")}
    periods = timeline.periods()
    if departed := [slot for slot in done if not any(number_of(slot) in period for period in periods)]:
        for table in _BY_SLOT:
            store.execute(f"DELETE FROM {table} WHERE slot IN (SELECT unnest($slots))", slots=departed)
