"""Load input files into the warehouse: posts, with their withdrawals and slots, and sensor readings."""

import datetime as dt
from functools import partial
from pathlib import Path

import polars as pl

from pgent_assets.home import input_state, tombstones
from pgent_assets.home.store import Store
from pgent_assets.ingestion import withdrawals
from pgent_assets.planning.stages import STAGES
from pgent_assets.planning.timeline import Timeline
from pgent_assets.release import accounts
from pgent_lib.catalog.heatmaps import READINGS
from pgent_lib.catalog.posts import FILE_NOTES, INGESTED_FILES, IS_GEOTAG, POSTS, REJECTED_ROWS, rejected_from
from pgent_lib.catalog.table import quoted
from pgent_lib.core.errors import PgentError
from pgent_lib.core.posts import slot_at
from pgent_lib.core.session import in_box
from pgent_lib.core.slots import number_of
from pgent_lib.reading.files import summarize_notes
from pgent_lib.reading.post_reader import PostReader
from pgent_lib.reading.sensor_readings import read_readings
from pgent_lib.settings import CitySettings, ReadingSettings
from pgent_lib.staging.deduplication import OTHER_AUTHOR_IDS, merge_duplicates, unify_ids
from pgent_lib.staging.staged_posts import MANY_GEOTAGS, WITHDRAWALS, StagedPosts, validate_files

_BY_SLOT = ("progress", *(stage.table for stage in STAGES if stage.recorded_in == "warehouse"))
_MOST_REFUSALS = 10
_QUARTER_HOUR_US = 900_000_000  # every zone's slots start on one
_QUARTER = f"epoch_us(created_at) // {_QUARTER_HOUR_US}"


def ingest(store: Store, inputs: list[Path], *, any_city: bool) -> None:
    """Bring `posts` up to date with the files and folders, the inbox, the withdrawals and the time zone.

    A refused file is raised after the others have loaded. One in the inbox is listed in `rejected_rows` instead, so
    that it does not hold up later ones.
    """
    versions = input_state.unread(store, inputs)
    files, named = list(versions), {path.resolve() for path in inputs}
    inbox = {file.resolve() for file in store.home.inbox_files()}
    in_folders = {number for number, file in enumerate(files) if file not in named and file not in inbox}
    store.on_progress("posts", 0, 1)
    staged = StagedPosts(store, PostReader(store.settings.reading, store.settings.city.timezone))
    misread = _as_read_before(store, files)
    staged.stage(files, in_folders, lambda file: store.on_progress("posts", file + 1, len(files) + 1))
    staged.replace(misread)
    withdrawals.record(store, WITHDRAWALS)
    withdrawals.apply_to_staged(store)
    unify_ids(store, fixed="SELECT post_id, user_id FROM ledger.released_posts")
    city = validate_files(
        staged,
        stated=input_state.stated_city(store),
        before=input_state.city_of_posts(store),
        infer_city=lambda: input_state.inferred_city(store, "staged_posts"),
        more=lambda city: _renamed_authors(store) | ({} if any_city else _of_another_city(store, city)),
    )
    _link_accounts(store)
    refusals = {files[number]: message for number, message in sorted(staged.refusals.items())}
    raised = {file: message for file, message in refusals.items() if file in named or file not in inbox}
    with store.transaction():
        merged = merge_duplicates(store)
        store.set_meta("warehouse", "reading", input_state.reading_of(store))
        if rezoned := input_state.city_of_posts(store).zone != city.zone:
            _change_zone(store, city.zone)
        _insert_staged(store, city.zone)
        _record_files(store, {file: versions[file] for file in files if file not in raised}, refusals, staged.notes())
        _digest_slots(store, only_added=not (merged or rezoned) and input_state.posts_are_current(store))
        store.set_meta("warehouse", "city", city.model_dump_json())
        store.set_meta("warehouse", "city_settings", input_state.city_settings(store))
        _drop_empty_slots(store)
        store.set_meta("warehouse", "applied_tombstones", "unknown")  # until the steps below are done too
    staged.close()
    Timeline(store).save_span(store.home)
    store.set_meta("warehouse", "applied_tombstones", tombstones.count(store))
    store.on_progress("posts", 1, 1)
    if messages := list(raised.values()):
        others = [f"{len(messages) - _MOST_REFUSALS:,} more files were refused."] * (len(messages) > _MOST_REFUSALS)
        raise PgentError("\n".join(messages[:_MOST_REFUSALS] + others))


def _as_read_before(store: Store, files: list[Path]) -> pl.DataFrame:
    """The `file` number and `post_id` of each stored post that is just as other reading settings gave it.

    Merged with its new reading, it could keep a garbled text, a wrong point or an old id. A released post must stay.
    """
    earlier, found = input_state.read_otherwise(store), [pl.DataFrame(schema={"file": pl.Int32, "post_id": pl.String})]
    for reading in {earlier[file] for file in files if file in earlier}:
        numbers = [number for number, file in enumerate(files) if earlier.get(file) == reading]
        staged = StagedPosts(
            store, PostReader(ReadingSettings.model_validate_json(reading), store.settings.city.timezone)
        )
        staged.stage([files[number] for number in numbers], set())
        query = """SELECT $numbers[file + 1]::INTEGER AS file, post_id FROM staged_posts AS old JOIN parts USING (part)
            JOIN posts USING (post_id, user_id, created_at, text) ANTI JOIN ledger.released_posts USING (post_id)
            WHERE old.lat IS NOT DISTINCT FROM posts.lat AND NOT posts.geo_scrubbed"""
        found.append(store.frame(query, numbers=numbers))
    return pl.concat(found)


def _link_accounts(store: Store) -> None:
    """Link the old and new ids of authors whose id these files change, so that they keep their budget."""
    formerly = """SELECT former_user_id, user_id FROM staged_posts
        WHERE former_user_id IN (SELECT user_id FROM ledger.charges)"""
    accounts.link(store, store.frame(f"({OTHER_AUTHOR_IDS}) UNION ({formerly})"))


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


def _insert_staged(store: Store, zone: str) -> None:
    calendar = _calendar(store, "staged_posts", zone)
    for part in ("lat IS NOT NULL", "lat IS NULL"):  # stored apart, since most stages read the few geotags alone
        store.execute(
            f"""INSERT INTO posts BY NAME SELECT {", ".join(POSTS.names)}
            FROM staged_posts JOIN calendar ON quarter = {_QUARTER} WHERE {part}""",
            calendar=calendar,
        )


def _record_files(
    store: Store, versions: dict[Path, str], refusals: dict[Path, str], notes: list[tuple[str, str]]
) -> None:
    """Record the files as read, and replace their rejected rows and notes."""
    inboxes = input_state.inboxes(store)
    for table in (INGESTED_FILES, REJECTED_ROWS, FILE_NOTES) if inboxes["then"] != inboxes["now"] else ():
        store.execute(f"UPDATE {table} SET file = {input_state.AT_HOME}", **inboxes)
    store.set_meta("warehouse", "inbox", inboxes["now"])
    rows = [(str(file), version, refusals.get(file)) for file, version in versions.items()]
    read = pl.DataFrame(rows, dict.fromkeys(("path", "version", "refusal"), pl.String), orient="row")
    for statement in (
        *(f"DELETE FROM {table} USING read WHERE {rejected_from('path')}" for table in (REJECTED_ROWS, FILE_NOTES)),
        "DELETE FROM ingested_files USING read WHERE file = path",
        f"INSERT INTO ingested_files SELECT path, version, {quoted(input_state.reading_of(store))} FROM read",
        "INSERT INTO rejected_rows SELECT path, NULL, refusal FROM read WHERE refusal IS NOT NULL",
        "INSERT INTO rejected_rows SELECT file, line, reason FROM staged_rejects",
    ):
        store.execute(statement, read=read)
    store.insert(FILE_NOTES, pl.DataFrame(notes, FILE_NOTES.schema(), orient="row"))


def _digest_slots(store: Store, *, only_added: bool) -> None:
    """Update each slot's counts and hashes. If posts were only added, the slots before them are left alone."""
    first = store.value("SELECT min(created_at)::TIMESTAMP - INTERVAL 1 DAY FROM staged_posts") if only_added else None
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


def _drop_empty_slots(store: Store) -> None:
    """Delete the results of slots that have no posts any more, since no run would replace them."""
    timeline = Timeline(store)
    done = {slot for (slot,) in store.rows("SELECT DISTINCT slot FROM progress")}
    periods = timeline.periods()
    if empty := [slot for slot in done if not any(number_of(slot) in period for period in periods)]:
        for table in _BY_SLOT:
            store.execute(f"DELETE FROM {table} WHERE slot IN (SELECT unnest($slots))", slots=empty)


def _renamed_authors(store: Store) -> dict[int, str]:
    """The refusals for files that give released posts an unknown author id, which would get a second budget."""
    files = store.rows(
        """SELECT file, count(*) FROM staged_posts JOIN parts USING (part)
        JOIN ledger.released_posts AS released USING (post_id)
        WHERE NOT list_contains([staged_posts.user_id, former_user_id], released.user_id)
            AND plain(user_name) IS DISTINCT FROM plain(released.user_id)
            AND post_id NOT IN (SELECT post_id FROM posts)
            AND (staged_posts.user_id, plain(released.user_id)) NOT IN (SELECT (user_id, alias) FROM ledger.aliases)
            AND (released.user_id, plain(staged_posts.user_id)) NOT IN (SELECT (user_id, alias) FROM ledger.aliases)
        GROUP BY file"""
    )
    return {
        file: f"{posts:,} of its posts were released under another author id. If one export names authors by handle "
        "and another by number, choose the same kind with reading.user_id_column. Otherwise give every post its own id."
        for file, posts in files
    }


def _of_another_city(store: Store, city: CitySettings) -> dict[int, str]:
    """The refusals for files with many geotags, none of which lies in the home's city."""
    if not (city.bbox and store.settings.city.bbox and store.rows("FROM slot_inputs LIMIT 1")):
        return {}
    files = store.rows(
        f"""SELECT file, count(lat) AS geotags FROM staged_posts JOIN parts USING (part) GROUP BY file
        HAVING least(geotags, count(*) - geotags) >= {MANY_GEOTAGS} AND NOT bool_or({in_box()})""",
        box=list(city.bbox),
    )
    return {
        file: f"none of its {geotags:,} geotags lies in this home's city, so its other posts would be misplaced. "
        "Give another city its own --home. If the file does belong here, read it with `pgent ingest`."
        for file, geotags in files
    }


def load_readings(store: Store, files: list[Path], *, row_is_person: bool) -> int:
    """Replace the table with these files' readings, and return the number of rejected rows.

    If one file is refused nothing changes, since a map that was released without it could never be corrected.
    """
    rejected, notes, contributors = 0, set[tuple[str, str]](), "(SELECT contributor AS user_id FROM batch)"
    reading, zone = store.settings.reading, store.settings.city.timezone
    read = partial(read_readings, settings=reading, row_is_person=row_is_person, city_zone=zone, units=set())
    with store.transaction():
        store.execute(f"DELETE FROM {READINGS}")
        for done, file in enumerate(files, start=1):
            store.execute(f"DELETE FROM {REJECTED_ROWS} WHERE {rejected_from('$path')}", path=str(file))
            for batch in read(file):
                store.execute(
                    f"""INSERT INTO {READINGS} SELECT coalesce(contributor, '') AS user_id, time, lat, lon, value
                    FROM batch WHERE user_id NOT IN ({tombstones.forgotten_ids(contributors)})""",
                    batch=batch.readings,
                )
                store.insert(REJECTED_ROWS, batch.rejected)
                rejected += len(batch.rejected)
                notes.update((str(file), note) for note in batch.notes)
            if row_is_person:
                _name_rows(store)
            store.on_progress(READINGS.name, done, len(files))
    for line in summarize_notes(sorted(notes)):
        store.tell(line)
    return rejected


def _name_rows(store: Store) -> None:
    """Give each row without a contributor an id from its content, so that releasing it twice charges one account."""
    store.execute(
        f"""UPDATE {READINGS} SET user_id = named.id FROM (
            SELECT rowid AS row, md5(concat_ws(' ', epoch_us(time), lat, lon, value)) AS digest,
                concat_ws('-', 'row', digest, row_number() OVER (PARTITION BY time, lat, lon, value)) AS id
            FROM {READINGS} WHERE user_id = ''
        ) AS named WHERE readings.rowid = named.row"""
    )
