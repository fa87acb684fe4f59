"""SEED CASES: damage small files at random and read them. Each must end in rows or a message, within the caps.

Prints each case that does not, keeps its file in the current folder, and then exits with 1.
"""

import faulthandler
import gzip
import io
import json
import random
import resource
import sys
import tarfile
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import polars as pl
import xlsxwriter

from pgent_lib.core.errors import PgentError
from pgent_lib.places.gazetteer import read_places
from pgent_lib.reading.sensor_readings import read_readings
from pgent_lib.settings import Settings
from pgent_lib.staging.staged_posts import load_posts

CAP_BYTES, CAP_SECONDS = 3 * 2**30, 60

ISO = "2020-04-13T14:14:01Z"
ROW = {"id": "1249702384659554301", "user": "ada", "time": ISO, "text": 'a, "b"\né', "name": "Zoo", "value": "1.5"}
EXTRAS = {
    "lat,lon": ["41.4", "2.17"],
    "coordinates": ["[2.17, 41.4]"],
    "geom": ["SRID=25831;POINT(430000 4583000)"],
    "wkb_geometry": ["0101000000000000000000004000000000000044 40".replace(" ", "")],
    "date,timezone,utc_offset": ["13/04/2020", "+0200", "7200"],
    "place,place_bbox,GPS,spatialerror": ["{'full_name': 'Gràcia'}", "[2, 41, 3, 42]", "False", "90"],
    "url,edit_history_tweet_ids,unit": ["https://x.com/ada/status/5", "[4, 5]", "dB"],
}
PLACE = {"place_type": "poi", "full_name": "Zoo", "bounding_box": {"coordinates": [[[2.1, 41.4]] * 4]}}
RECORDS = [
    {
        "id_str": "1",
        "created_at": ISO,
        "text": "a",
        "user": {"id_str": "7"},
        "place": PLACE,
        "geo": {"coordinates": [1, 2]},
    },
    {"data": [{"id": "2", "author_id": "7", "created_at": ISO, "text": "a"}], "includes": {"users": [{"id": "7"}]}},
    {"id": "3", "uri": "https://a.example/3", "created_at": ISO, "content": "<p>", "account": {"id": 1, "acct": "a"}},
    {"did": "d", "time_us": 1, "commit": {"collection": "app.bsky.feed.post", "rkey": "k", "operation": "update"}},
    {"type": "Feature", "geometry": {"coordinates": [2.17, 41.4]}, "properties": ROW},
    {"data": {"tweet_edit": {"tweet": {"id": "5"}, "edit_tweet_ids": ["4", "5"]}}},
    {"id": "7", "action": "delete", "reason": "scrub_geo"},
    {"elements": [{"type": "node", "lat": 41.4, "lon": 2.17, "tags": {"name": "Zoo"}}]},
]
VALUES = [
    *(
        None,
        True,
        "",
        " ",
        "NA",
        "nan",
        "-inf",
        "1e999",
        "9" * 30,
        -1,
        0.5,
        2**63,
        "٣",
        "１２",
        "1,234",
        "0035",
        "43934.5",
    ),
    *("2020-02-30 25:61", "2020-04-13 16:14 CEST", "20200413", "9999-12-31 23:59:59", "0001-01-01T00:00:00+14:00"),
    *(
        "POINT (",
        "SRID=999999;POINT(1 2)",
        "[1e999, 2]",
        "01" * 21,
        "<U+D800><U+00110000>",
        "&#99999999;",
        "\0",
        "\ud800",
    ),
    *([], [None], [[1, 2]], ["a", "b"], {}, {"id": None}, {"$numberLong": "x"}, "Europe/Madrid", "+99:99"),
]
PIECES = [b'"', b",", b"\t", b"\n", b"\r", b"\\", b"[", b"}", b"\0", b"\xff", b"\xef\xbb\xbf", b'""', b"-", b" "]


def with_odd_values(value, rng):
    if rng.random() < 0.06:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {key: with_odd_values(inner, rng) for key, inner in value.items()}
    return [with_odd_values(inner, rng) for inner in value] if isinstance(value, list) else value


def some_file(rng):
    row = dict(ROW)
    for names in rng.sample(sorted(EXTRAS), rng.randint(1, 3)):
        row |= zip(names.split(","), EXTRAS[names], strict=True)
    rows = [{key: with_odd_values(cell, rng) for key, cell in (row | {"id": str(n)}).items()} for n in range(4)]
    table = pl.DataFrame([{key: str(cell).encode(errors="replace").decode() for key, cell in r.items()} for r in rows])
    records, file = with_odd_values([*rng.choices(RECORDS, k=3)], rng), io.BytesIO()
    match rng.randrange(7):
        case 0 | 1:
            table.write_csv(file, separator=rng.choice(",;\t"), quote_style=rng.choice(["necessary", "never"]))
        case 2:
            odd = rng.choice([1.5, 2**40, True, b"a", [1.0, 2.0], [[1]], {"x": 1}, None])
            table.with_columns(pl.Series(rng.choice(table.columns), [odd] * 4)).write_parquet(file)
        case 3:
            with xlsxwriter.Workbook(file, {"strings_to_numbers": True, "nan_inf_to_errors": True}) as book:
                sheet = book.add_worksheet()
                for number, cells in enumerate([table.columns, *table.rows()]):
                    sheet.write_row(number, 0, cells)
        case 4:
            file.write(json.dumps(rng.choice([rows, records, RECORDS[-1]]), indent=rng.choice([None, 1])).encode())
        case _:
            file.write("\n".join(map(json.dumps, rng.choice([rows, [records, *RECORDS[:2]]]))).encode())
    return file.getvalue()


def damaged(data, rng):
    for _ in range(rng.choice([0, 0, 1, 2, 5])):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice([*PIECES, data[at : at + 40], rng.randbytes(2)]) * rng.choice([1, 1, 1, 0, 2, 20_000])
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, 30, len(data)]) :]
    return data


def wrapped(data, rng):
    file = io.BytesIO()
    match rng.randrange(10):
        case 0:
            file.write(gzip.compress(data, mtime=0))
        case 1:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo("a.json"), data, zipfile.ZIP_DEFLATED)
        case 2:
            member = tarfile.TarInfo("a.json")
            member.size = len(data)
            file.write(member.tobuf() + data + bytes(2048))
        case _:
            return data
    return damaged(file.getvalue(), rng)


def read(path, rng):
    settings = Settings.model_validate({"city": {"bbox": (2, 41, 3, 42), "timezone": "Europe/Madrid"}})
    readers = [lambda: load_posts([path], settings)] * 3 + [
        lambda: list(read_readings(path, settings.reading)),
        lambda: read_places(path),
    ]
    rng.choice(readers)()


def main(seed, cases):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    outcomes = Counter()
    for case in range(seed, seed + cases):
        rng, path = random.Random(case), Path(f"case-{case}")
        path.write_bytes(wrapped(damaged(some_file(rng), rng), rng))
        faulthandler.dump_traceback_later(CAP_SECONDS, exit=True)
        try:
            read(path, rng)
            outcomes["rows"] += 1
        except PgentError as message:
            outcomes["message" if path.name in str(message) else "crash"] += 1
        except BaseException:  # a panic in Polars is no Exception
            outcomes["crash"] += 1
            print(path, traceback.format_exc())
            continue
        path.unlink()
    print(json.dumps(outcomes))
    sys.exit(outcomes["crash"] > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
