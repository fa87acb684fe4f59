"""Loading sensor readings into the warehouse."""

from functools import partial
from pathlib import Path

from pgent_assets.home import tombstones
from pgent_assets.home.store import Store
from pgent_lib.catalog.heatmaps import READINGS
from pgent_lib.catalog.posts import REJECTED_ROWS, rejected_from
from pgent_lib.reading.readings import read_readings


def load_readings(store: Store, files: list[Path], *, row_is_person: bool) -> int:
    """Replace the table with these files' readings, or with nothing changed if one is refused: a map made without a
    file could never be corrected. Returns the number of rejected rows.
    """
    rejected, contributors = 0, "(SELECT contributor AS user_id FROM batch)"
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
            if row_is_person:
                _name_rows(store)
            store.on_progress(READINGS.name, done, len(files))
    return rejected


def _name_rows(store: Store) -> None:
    """A row without a contributor is known by its content, so that releasing it twice charges one account."""
    store.execute(
        f"""UPDATE {READINGS} SET user_id = named.id FROM (
            SELECT rowid AS row, md5(concat_ws(' ', epoch_us(time), lat, lon, value)) AS digest,
                concat_ws('-', 'row', digest, row_number() OVER (PARTITION BY time, lat, lon, value)) AS id
            FROM {READINGS} WHERE user_id = ''
        ) AS named WHERE readings.rowid = named.row"""
    )
