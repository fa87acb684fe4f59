"""Writing a table of a home in another format."""

from pathlib import Path

import duckdb

from pgent_assets.home.database import Connection
from pgent_assets.home.paths import replacing
from pgent_lib.catalog.table import Table, quoted
from pgent_lib.core.errors import PgentError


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
        with reader.attached(table.database, public_file):
            reader.execute(f"COPY ({query}) TO {quoted(str(draft))} (FORMAT {file_format})")
            return reader.value(f"SELECT count(*) FROM {table}")
