"""Bringing `posts` up to date with the input files, the withdrawals and the time zone."""

import datetime as dt
from pathlib import Path

import polars as pl

from pgent_assets.home import intake, tombstones
from pgent_assets.home.store import Store
from pgent_assets.ingestion import mistakes, withdrawals
from pgent_assets.planning.stages import STAGES
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release import accounts
from pgent_lib.arrivals import copies, notices
from pgent_lib.arrivals.mistakes import refuse_mistaken
from pgent_lib.arrivals.staging import Arrivals
from pgent_lib.catalog.posts import FILE_NOTES, INGESTED_FILES, IS_GEOTAG, POSTS, REJECTED_ROWS, rejected_from
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_at
from pgent_lib.core.slots import number_of
from pgent_lib.reading.many import Reader

_BY_SLOT = ("progress", *(stage.table for stage in STAGES if stage.recorded_in == "warehouse"))
_REFUSALS_TOLD = 10
_QUARTER_HOUR_US = 900_000_000  # every zone's slots start on one
_QUARTER = f"epoch_us(created_at) // {_QUARTER_HOUR_US}"


def ingest(store: Store, inputs: list[Path], *, any_city: bool) -> None:
    """`inputs` are files and folders. A refused file costs only itself: the others load, and then it is raised.

    A refused file in the inbox is listed in `rejected_rows` instead, so that it does not hold up the later ones.
    """
    versions = intake.unread(store, inputs)
    files, named = list(versions), {path.resolve() for path in inputs}
    inbox = {file.resolve() for file in store.home.inbox_files()}
    in_folders = {number for number, file in enumerate(files) if file not in named and file not in inbox}
    store.on_progress("posts", 0, 1)
    arrivals = Arrivals(store, Reader(store.settings.reading, store.settings.city.timezone))
    arrivals.stage(files, in_folders, lambda file: store.on_progress("posts", file + 1, len(files) + 1))
    notices.resolve(store)
    withdrawals.record(store, notices.WITHDRAWALS)
    withdrawals.screen(store, "arrivals")
    copies.unify_ids(store, fixed="SELECT post_id, user_id FROM ledger.released_posts")
    city = refuse_mistaken(
        arrivals,
        stated=intake.stated_city(store),
        before=intake.city_of_posts(store),
        infer_city=lambda: intake.inferred_city(store, "arrivals"),
        more=lambda city: mistakes.renamed_authors(store) | ({} if any_city else mistakes.of_another_city(store, city)),
    )
    _link_accounts(store)
    refusals = {files[number]: message for number, message in sorted(arrivals.refusals.items())}
    raised = {file: message for file, message in refusals.items() if file in named or file not in inbox}
    with store.transaction():
        merged = copies.merge(store)
        if rezoned := intake.city_of_posts(store).zone != city.zone:
            _change_zone(store, city.zone)
        _insert_arrivals(store, city.zone)
        _record_files(store, {file: versions[file] for file in files if file not in raised}, refusals, arrivals.notes())
        _digest_slots(store, only_arrivals=not (merged or rezoned) and intake.posts_are_current(store))
        store.set_meta("warehouse", "city", city.model_dump_json())
        store.set_meta("warehouse", "city_settings", store.settings.city.model_dump_json())
        _drop_departed_slots(store)
        store.set_meta("warehouse", "applied_tombstones", "unknown")  # until the steps below are done too
    arrivals.close()
    Timeline(store).save_span(store.home)
    store.set_meta("warehouse", "applied_tombstones", tombstones.count(store))
    store.on_progress("posts", 1, 1)
    if messages := list(raised.values()):
        others = [f"{len(messages) - _REFUSALS_TOLD:,} more files were refused."] * (len(messages) > _REFUSALS_TOLD)
        raise PgentError("\n".join(messages[:_REFUSALS_TOLD] + others))


def _link_accounts(store: Store) -> None:
    """A person whom this reading gives another id keeps their budget."""
    formerly = """SELECT former_user_id, user_id FROM arrivals
        WHERE former_user_id IN (SELECT user_id FROM ledger.charges)"""
    accounts.link(store, store.frame(f"({copies.OTHER_AUTHOR_IDS}) UNION ({formerly})"))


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
            f"""INSERT INTO posts BY NAME SELECT {", ".join(POSTS.names)}
            FROM arrivals JOIN calendar ON quarter = {_QUARTER} WHERE {part}""",
            calendar=calendar,
        )


def _record_files(
    store: Store, versions: dict[Path, str], refusals: dict[Path, str], notes: list[tuple[str, str]]
) -> None:
    """A file's rejected rows and notes are those of its latest reading."""
    inboxes = intake.inboxes(store)
    for table in (INGESTED_FILES, REJECTED_ROWS, FILE_NOTES) if inboxes["then"] != inboxes["now"] else ():
        store.execute(f"UPDATE {table} SET file = {intake.AT_HOME}", **inboxes)
    store.set_meta("warehouse", "inbox", inboxes["now"])
    rows = [(str(file), version, refusals.get(file)) for file, version in versions.items()]
    read = pl.DataFrame(rows, dict.fromkeys(("path", "version", "refusal"), pl.String), orient="row")
    for statement in (
        *(f"DELETE FROM {table} USING read WHERE {rejected_from('path')}" for table in (REJECTED_ROWS, FILE_NOTES)),
        "DELETE FROM ingested_files USING read WHERE file = path",
        "INSERT INTO ingested_files SELECT path, version FROM read",
        "INSERT INTO rejected_rows SELECT path, NULL, refusal FROM read WHERE refusal IS NOT NULL",
        "INSERT INTO rejected_rows SELECT file, line, reason FROM arrived_rejects",
    ):
        store.execute(statement, read=read)
    store.insert(FILE_NOTES, pl.DataFrame(notes, FILE_NOTES.schema(), orient="row"))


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
