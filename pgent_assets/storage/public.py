"""Building the public file, and exporting from it."""

from pathlib import Path

import duckdb

from pgent_assets.catalog import tables_in
from pgent_assets.catalog.public import SURVIVING
from pgent_assets.catalog.table import Table, quoted
from pgent_assets.home import replacing
from pgent_assets.storage.database import Connection
from pgent_assets.storage.store import Store
from pgent_lib.errors import PgentError


def publish(store: Store) -> None:
    """Build the public file afresh if the ledger has moved on. A dropped table's bytes would stay in an edited file."""
    path = store.home.file("public")
    if not store.home.file("ledger").exists() or _published_revision(store) == store.revision("ledger"):
        return
    with store.building(path, "public"):
        store.create_tables("public")
        with store.transaction():
            store.execute(f"CREATE TEMP TABLE surviving AS {SURVIVING}")
            for table in tables_in("public"):
                if table.source and not table.is_view:
                    store.execute(f"INSERT INTO {table} BY NAME {table.source}")
            store.execute("DROP TABLE surviving")
            store.set_meta("public", "ledger_id", store.meta("ledger", "id"))
            store.set_meta("public", "revision", store.revision("ledger"))
            store.set_meta("public", "weekly_budget", store.meta("ledger", "weekly_budget") or 0)
            store.set_meta("public", "timezone", store.settings.city.zone)
    path.chmod(0o644)


def _published_revision(store: Store) -> int | None:
    if not store.home.file("public").exists():
        return None
    with store.attached("public", store.home.file("public")):
        return store.revision("public")


def export_table(public_file: Path, table: Table, out: Path) -> int:
    """Reads the public file alone. Returns the number of rows."""
    rows = f"FROM {table} ORDER BY {', '.join(table.key or ('slot', 'lat', 'lon'))}"
    # A spreadsheet would run a cell that starts like a formula.
    as_text = ", ".join(
        rf"regexp_replace({c.name}, '^([=+\-@\t\r])', '''\1') AS {c.name}" if c.type == "VARCHAR" else c.name
        for c in table.columns
    )
    properties = ", ".join(f"'{c.name}': {c.name}" for c in table.columns if c.name not in ("lat", "lon"))
    point = "CASE WHEN lat IS NOT NULL THEN {'type': 'Point', 'coordinates': [lon, lat]} END"
    feature = f"{{'type': 'Feature', 'geometry': {point}, 'properties': {{{properties}}}}}"
    formats = {
        ".parquet": (rows, "parquet"),
        ".csv": (f"SELECT {as_text} FROM ({rows})", "csv"),
        ".geojson": (
            f"SELECT 'FeatureCollection' AS type, coalesce(list({feature}), []) AS features FROM ({rows})",
            "json",
        ),
    }
    if out.suffix.lower() not in formats:
        raise PgentError(f"--out must end in one of {', '.join(formats)}.")
    query, file_format = formats[out.suffix.lower()]
    with duckdb.connect(config={"threads": 1}) as connection, replacing(out) as draft:  # one thread keeps the order
        reader = Connection(connection)
        with reader.attached("public", public_file):
            reader.execute(f"COPY ({query}) TO {quoted(str(draft))} (FORMAT {file_format})")
            return reader.value(f"SELECT count(*) FROM {table}")
