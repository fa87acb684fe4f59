import datetime as dt
import json

import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.sensor_readings import read_readings
from pgent_lib.settings import ReadingSettings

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
    readings, rejected, _ = read(table("NaN", "inf", "about 3", *range(5)) + ";1586787241;1;1;1\na;1586787241;0;0;1\n")
    assert readings["value"].to_list() == [0, 1, 2, 3, 4]
    assert rejected.select("line", "reason").rows() == [
        (2, "the value is missing"),
        (3, "the value is not a number"),
        (4, "the value is not a number"),
        (10, "the contributor is missing"),
        (11, "the position is missing or 0, 0"),
    ]


def test_no_row_tells_the_order_of_anothers_date(read):
    header, clear = "user,time,lat,lon,value\n", "a,13/04/2020 10:00Z,1,1,1\nb,04/13/2020 10:00Z,1,1,1\n"
    assert read(header + clear).readings["time"].dt.day().to_list() == [13, 13]
    unclear = header + "a,13/04/2020 10:00Z,1,1,1\nb,01/02/2020 10:00Z,1,1,1\n"
    with pytest.raises(PgentError, match=r"reading\.date_order"):
        read(unclear)
    assert read(unclear, date_order="day_first").readings["time"].dt.month().to_list() == [4, 2]


@pytest.mark.parametrize("settings", [{}, {"time_column": "acq_date"}, {"timezone": "America/Lima"}])
def test_fire_detections_have_their_time_as_hhmm_in_utc(read, settings):
    rows = "".join(f"-8.5,-42.2,2023-08-01,{clock},1\n" for clock in ("0035", "5", "410", "1320"))
    times = read("latitude,longitude,acq_date,acq_time,value\n" + rows, row_is_person=True, **settings).readings["time"]
    assert times.dt.to_string("%d %R").to_list() == ["01 00:35", "01 00:05", "01 04:10", "01 13:20"]


def test_a_time_without_a_zone_needs_its_setting(read):
    content = "user,time,lat,lon,value\na,2020-04-13 15:14:01,51.9,-8.4,-103.5"
    with pytest.raises(PgentError, match=r"reading\.timezone"):
        read(content)
    assert read(content, timezone="Europe/Dublin").readings.rows() == [READING]


def test_several_units_are_refused_until_one_is_chosen(read):
    rows = "".join(f"a,1586787241,1,1,{cells}\n" for cells in ("12,µg/m³", "0.4,ppm", "14,μg/m3"))
    content = "user,time,lat,lon,value,unit\n" + rows
    with pytest.raises(PgentError, match=r"2 units.*reading\.unit"):
        read(content)
    assert read(content, unit="µg/m³").readings["value"].to_list() == [12, 14]
    with pytest.raises(PgentError, match="no reading has the unit"):
        read(content, unit="dB")


def test_a_column_of_hours_is_joined_to_the_date(read):
    readings = read("user,date,hour,lat,lon,value\na,2020-04-13,7,1,1,1", timezone="UTC").readings
    assert readings["time"].item().hour == 7
