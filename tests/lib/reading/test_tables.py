import datetime as dt
import io
import struct

import polars as pl
import pytest
import xlsxwriter

from pgent_lib.core.errors import PgentError
from pgent_lib.reading import cells

ID, TIME = "1249702384659554301", dt.datetime(2020, 4, 13, 14, 14, 1, tzinfo=dt.UTC)
HEADER = "post_id,user_id,created_at,text,lat,lon\n"
BODY = f"{ID},7,2020-04-13T14:14:01Z,café,-37.81,144.96\n2,8,2020-04-13T14:14:01Z,tram,,\n"
CLEAN = HEADER + BODY
POSTS = [(ID, "7", TIME, "café", -37.81, 144.96), ("2", "8", TIME, "tram", None, None)]


def rows(batch):
    return batch.posts.drop("user_name", "is_repost").rows()


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "header as words": "Post ID ,User ID,Created At,TEXT,Latitude (°),Longitude (°)\n" + BODY,
    "title rows": 'sep=,\nExport of "posts"; by date\ndate,2020\n\n' + CLEAN,
    "empty rows": HEADER + "\n  \n" + BODY + ",,,,,\n",
    "spaces and quotes": CLEAN.replace("café", '"café"').replace(",", ", "),
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "joined files": CLEAN.replace("\n2,", f"\n{HEADER}2,"),
    "typed numbers": CLEAN.replace("-37.81", "−3.781e1").replace(",7,", ",7.0,").replace(",,", ",NA,NaN"),
    "guarded ids": CLEAN.replace(ID, f"'{ID}").replace(",8,", ',"=""8""",'),
}


@pytest.mark.parametrize("name", SAVED)
def test_tables_as_people_save_them(read, name):
    batch = read(SAVED[name])
    assert rows(batch) == POSTS
    assert batch.rejected.is_empty()


TOOLS = {
    "tweepy": (
        "id,user,created_at,text,full_text,coordinates",
        f"{ID},\"{{'id': 7, 'screen_name': 'a'}}\",2020-04-13 14:14:01,ca…,café &amp;,"
        "\"{'type': 'Point', 'coordinates': [144.96, -37.81]}\"",
    ),
    "geo is lat, lon": ("id,user.id,timestamp,text,geo", f'{ID},7,1586787241,café &,"[-37.81, 144.96]"'),
    "v2 geo is lon, lat": (
        "id,author_id,timestamp,text,geo",
        f"{ID},7,1586787241,café &,\"{{'coordinates': {{'coordinates': [144.96, -37.81]}}}}\"",
    ),
    "rtweet": (
        "user_id,status_id,created_at,text,is_retweet,coords_coords,bbox_coords,lat,lng",
        f"x7,x{ID},2020-04-13 14:14:01,café &,FALSE,144.96 -37.81,NA,1,1",
    ),
    "wkt": ("id,username,date,time,tweet,geometry", f"{ID},7,2020-04-13,14:14:01,café &,POINT (144.96 -37.81)"),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_the_columns_of_other_tools(read, tool):
    assert read("\n".join(TOOLS[tool])).posts.drop("user_name").rows() == [
        (ID, "7", TIME, "café &", -37.81, 144.96, False)
    ]


def test_twarc_csv(read):
    posts = read(
        "id,referenced_tweets.retweeted.id,author_id,created_at,text,geo.coordinates.coordinates,__twarc.version\n"
        '1,,7,2020-04-13T14:14:01.000Z,a\\nb,"[144.96, -37.81]",2\n2,1,8,2020-04-13T14:14:01.000Z,c,,2\n'
    ).posts
    assert posts.select("text", "lat", "is_repost").rows() == [("a\nb", -37.81, False), ("c", None, True)]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("coords_coords,bbox_coords,lat,lng", "NA NA,1 2 2 1 3 3 4 4,3.5,1.5"),
        ("coordinates,place", '"Coordinates(longitude=1.5, latitude=3.5)",Melbourne'),
        ("coordinates", '"[1, 2, 3, 4]"'),
        ("lat,lon", "0,0.0"),
    ],
)
def test_what_is_not_a_geotag(load, columns, cells):
    assert load(f"id,user,time,text,{columns}\n1,7,1586787241,a,{cells}").posts["lat"].to_list() == [None]


def test_a_retweet_is_known_by_its_text_where_no_column_marks_it(read):
    assert read(CLEAN.replace("tram", "RT @a: tram")).posts["is_repost"].to_list() == [False, True]


def test_columns_named_in_the_settings(read):
    names = {"post_id": "Nr", "user_id": "Wer", "time": "Wann", "text": "Was", "lat": "Y", "lon": "X"}
    settings = {f"{field}_column": name for field, name in names.items()}
    assert rows(read(",".join(names.values()) + "\n" + BODY, **settings)) == POSTS


@pytest.mark.parametrize(
    ("written", "text"),
    [('"a, ""b""\nc"', 'a, "b"\nc'), ('"a, \\"b\\" c"', 'a, "b" c'), ('"Hello" she said', '"Hello" she said')],
)
def test_ways_of_quoting(read, written, text):
    assert read(CLEAN.replace("café", written)).posts["text"].to_list() == [text, "tram"]


def test_bad_rows_are_listed_by_line_and_the_rest_load(read):
    good = '1,7,1586787241,"two,\nlines",1,1\n'
    bad = {
        "1,7,1586787241,a,41,39,2,17": "more or fewer cells",
        "1,7,1586787241,cu1,7,1586787241,two rows on a line,1,1": "more or fewer cells",
        '1,"7,1586787241': "quote",
        ",7,1586787241,a,1,1": "post id is missing",
        "1.2497E+18,7,1586787241,a,1,1": "rounded",
        "1,7,soon,a,1,1": "unreadable",
        "1,7,0,a,1,1": "before 2000",
        "1,7,2099-01-01 10:00,a,1,1": "future",
        "1,7,1586787241,a,north,1": "not a number",
        "1,7,1586787241,a,1,": "only one",
        "1,7,1586787241,a,1,181": "not on Earth",
        "1,7,15867": "more or fewer cells",
    }
    posts, rejected, _ = read(HEADER + "\n".join(good + line for line in bad))
    assert len(posts) == len(bad)
    assert rejected["line"].to_list() == [4 + 3 * n for n in range(len(bad))]
    for reason, cause in zip(rejected["reason"], bad.values(), strict=True):
        assert cause in reason


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "holds no posts"),
        ("Dear reader,\nthis is a letter.\n", "not a file of posts"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "not a file of posts"),
        ('{"name": "a package"}', "no posts"),
        (b"PAR1 and no more", "damaged"),
        (CLEAN.replace("text", "words"), "no text column.*reading.text_column"),
        (CLEAN.replace("lon", "x"), "no lon column"),
        (CLEAN.replace("lon", "lon,lat"), "same name"),
        (CLEAN.replace("lat,lon", "lon,lat"), "swapped"),
        (CLEAN.replace("-37.81,144.96", "-74.0,40.7"), "swapped"),
        (CLEAN.replace("T14:14:01Z", "").replace(ID, "1"), "2 of 2 rows.*line 2.*no time of day"),
        (HEADER + "1249702384659550000,7,1586787241,a,,\n" * 2, "rounded"),
        (CLEAN.encode("cp1252"), "reading.encoding"),
        (CLEAN.encode("utf-16"), "reading.encoding"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(read, content, cause):
    with pytest.raises(PgentError, match=f"Cannot read .*export: .*{cause}"):
        read(content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_stated_encoding(read, encoding):
    assert rows(read(CLEAN.encode(encoding), encoding=encoding)) == POSTS


def parquet(**columns):
    file = io.BytesIO()
    pl.DataFrame({"id": [int(ID)], "user_id": [7], "created_at": [TIME], "text": ["café"]} | columns).write_parquet(
        file
    )
    return file.getvalue()


@pytest.mark.parametrize(
    "columns",
    [
        {"lat": [-37.81], "lon": [144.96], "created_at": pl.Series([TIME]).dt.convert_time_zone("Asia/Tokyo")},
        {"coordinates": [{"coordinates": [144.96, -37.81]}], "user_id": [7.0], "created_at": [1586787241000]},
        {"geometry": [struct.pack("<BIdd", 1, 1, 144.96, -37.81)], "text": pl.Series(["café"], dtype=pl.Categorical)},
    ],
)
def test_parquet(read, columns):
    assert rows(read(parquet(**columns))) == POSTS[:1]


@pytest.mark.parametrize(
    ("columns", "cause"), [({"id": [float(ID)]}, "rounded"), ({"lat": [[1]], "lon": [[1]]}, "wrong kind")]
)
def test_parquet_of_the_wrong_types(read, columns, cause):
    with pytest.raises(PgentError, match=cause):
        read(parquet(**columns))


def test_parquet_rows_are_numbered_across_batches(read, monkeypatch):
    monkeypatch.setattr(cells, "BATCH_ROWS", 2)
    posts, rejected, _ = read(parquet(id=[1, 2, 3, None, 5], user_id=7, created_at=TIME, text=None))
    assert posts.select("post_id", "text").rows() == [(post_id, "") for post_id in "1235"]
    assert rejected["line"].to_list() == [4]


def test_a_workbook(read):
    file, wall = io.BytesIO(), TIME.replace(tzinfo=None)
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet().write(0, 0, "Notes")
        book.add_worksheet()
        sheet = book.add_worksheet()
        table = [
            HEADER.strip().split(","),
            [ID, 7, wall, "café", -37.81, 144.96],
            [2, 8, wall, "tram"],
            [int(ID), 8, wall, "an id typed as a number"],
            [3, 8, dt.datetime(2020, 4, 14), "midnight"],
        ]
        for number, row in enumerate(table, 2):
            sheet.write_row(number, 1, row)
    batch = read(file.getvalue())
    assert rows(batch) == [*POSTS, ("3", "8", dt.datetime(2020, 4, 14, tzinfo=dt.UTC), "midnight", None, None)]
    assert batch.rejected["line"].to_list() == [6]


def test_a_column_of_offsets_is_honoured(read):
    posts = read("id,user_id,date,time,timezone,tweet\n1,7,2020-03-03,21:00:00,+1100,hello\n").posts
    assert posts["created_at"].item().isoformat() == "2020-03-03T10:00:00+00:00"
