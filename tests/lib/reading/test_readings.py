import datetime as dt
import json

import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.readings import read_readings
from pgent_lib.reading.settings import ReadingSettings

READING = ("a", dt.datetime(2020, 4, 13, 14, 14, 1, tzinfo=dt.UTC), 51.9, -8.4, -103.5)


@pytest.fixture
def read(tmp_path):
    def read(content, row_is_person=False, **settings):
        (tmp_path / "export").write_text(content, encoding="utf-8")
        [batch] = read_readings(tmp_path / "export", ReadingSettings(**settings), row_is_person=row_is_person)
        return batch

    return read


def table(*values, place="51.9;-8.4"):
    return "Contributor;Time;Lat;Lon;Value (dBm)\n" + "".join(f"a;1586787241;{place};{value}\n" for value in values)


def test_a_table_and_geojson(read):
    properties = {"contributor": "a", "time": "2020-04-13T14:14:01Z", "value": -103.5}
    feature = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [-8.4, 51.9]}, "properties": properties}
    for content in (table("-103,5"), json.dumps({"type": "FeatureCollection", "features": [feature]})):
        readings = read(content).readings
        assert readings.columns == ["contributor", "time", "lat", "lon", "value"]
        assert readings.rows() == [READING]


@pytest.mark.parametrize(
    "content",
    ["time,lat,lon,value\n1586787241,51.9,-8.4,-103.5", '{"time":1586787241,"lat":51.9,"lon":-8.4,"value":-103.5}'],
)
def test_no_contributor_column_needs_the_users_word(read, content):
    with pytest.raises(PgentError, match="--row-is-person"):
        read(content)
    assert read(content, row_is_person=True).readings.rows() == [(None, *READING[1:])]


def test_contributors_that_are_there_always_count(read):
    assert read(table(1), row_is_person=True).readings["contributor"].to_list() == ["a"]


@pytest.mark.parametrize(
    ("written", "place", "values"),
    [
        (["2.5", "1,234,567.5", "(3)", "4-", "1 234"], "51;8", [2.5, 1234567.5, -3, -4, 1234]),
        (["2,5", "1.234,5", "0,125"], "51;8", [2.5, 1234.5, 0.125]),
        (["19.234", "21,5", "19.234"], "51.9;8.4", [19.234, 21.5, 19.234]),
        (["1,234"], "51,9;8,4", [1.234]),
        (["1.234"], "51.9;8.4", [1.234]),
    ],
)
def test_each_row_tells_its_own_decimal_mark(read, written, place, values):
    assert read(table(*written, place=place)).readings["value"].to_list() == values


@pytest.mark.parametrize(("written", "place"), [("1,234", "51;8"), ("1,234", "51.9;8.4"), ("1.234", "51,9;8,4")])
def test_a_mark_that_cannot_be_told_is_refused(read, written, place):
    with pytest.raises(PgentError, match=r"reading\.decimal_mark"):
        read(table(written, place=place))
    mark = "comma" if "," in written else "point"
    assert read(table(written, place=place), decimal_mark=mark).readings["value"].item() == 1.234


def test_bad_readings_are_rejected(read):
    readings, rejected = read(table("NaN", "inf", "about 3", *range(5)) + ";1586787241;1;1;1\na;1586787241;0;0;1\n")
    assert readings["value"].to_list() == [0, 1, 2, 3, 4]
    assert rejected.select("line", "reason").rows() == [
        (2, "the value is missing"),
        (3, "the value is not a number"),
        (4, "the value is not a number"),
        (10, "the contributor is missing"),
        (11, "the position is missing or 0, 0"),
    ]
