import datetime as dt
import io

import pytest
import xlsxwriter

from pgent_lib.core.errors import PgentError
from pgent_lib.reading import cells, csv_cells

TIME = dt.datetime(2020, 4, 13, 14, 14, tzinfo=dt.UTC)
SPELLINGS = [
    "2020-04-13T14:14:00Z",
    "2020-04-13T14:14:00.000000000Z",
    "2020-04-13T19:44:00+05:30",
    "2020-04-13 10:14:00 -0400",
    "2020-04-13 16:14:00+02",
    "2020-04-13 14:14:00 UTC",
    "2020-04-13 14:14",
    "2020/04/13 14:14:00",
    "Mon Apr 13 16:14:00 +0200 2020",
    "Mon, 13 Apr 2020 14:14:00 GMT",
    "Mon Apr 13 2020 16:14:00 GMT+0200 (CEST)",
    "April 13, 2020 at 2:14 PM",
    "13-Apr-20 14:14",
    "13.04.2020 14:14",
    "13/4/20 2:14:00 pm",
    "20200413141400",
    "20200413T141400Z",
    "1586787240",
    "1586787240000",
    "1586787240000000",
    "1586787240000000000",
    "43934.5930555556",
]


def table(*times):
    return "id;user;time;text\n" + "".join(f"{n};7;{time};a\n" for n, time in enumerate(times))


def test_spellings_of_one_instant_even_in_one_file(read):
    posts, rejected, _ = read(table(*SPELLINGS))
    assert [SPELLINGS[line - 2] for line in rejected["line"]] == []
    assert dict(zip(SPELLINGS, posts["created_at"], strict=True)) == dict.fromkeys(SPELLINGS, TIME)


def test_the_zone_setting_applies_only_to_times_without_an_offset(read):
    written = ["2020-04-14 00:14:00", "14 Apr 2020 12:14 AM", "43935.0097222", "2020-04-13 14:14Z", "1586787240"]
    assert read(table(*written), timezone="Australia/Melbourne").posts["created_at"].to_list() == [TIME] * 5


def test_daylight_saving(read):
    posts, rejected, _ = read(table("2020-11-01 01:30:00", "2020-03-08 02:30:00"), timezone="America/New_York")
    assert posts["created_at"].to_list() == [dt.datetime(2020, 11, 1, 5, 30, tzinfo=dt.UTC)]
    assert "daylight saving" in rejected["reason"].item()


def test_a_zone_abbreviation_is_not_guessed(read):
    assert read(table("2020-04-13 14:14:00 IST", "2020-04-13 14:14:00")).rejected["line"].to_list() == [2]


@pytest.mark.parametrize(("telling", "month"), [("13/04/2020 10:00", 2), ("04/13/2020 10:00", 1)])
def test_a_later_batch_tells_the_order_of_day_and_month(read, monkeypatch, telling, month):
    monkeypatch.setattr(csv_cells, "BLOCK_BYTES", 20)
    monkeypatch.setattr(cells, "BATCH_ROWS", 1)
    assert read(table("01/02/2020 10:00", telling)).posts["created_at"].dt.month().to_list() == [month, 4]


@pytest.mark.parametrize("written", [["01/02/2020 10:00"], ["13/04/2020 10:00", "04/13/2020 10:00"]])
def test_an_order_that_cannot_be_told_is_refused(read, written):
    with pytest.raises(PgentError, match=r"reading\.date_order"):
        read(table(*written))


def test_a_stated_order(read):
    assert read(table("01/02/2020 10:00"), date_order="month_first").posts["created_at"][0].month == 1


def tweet_id(time):
    return (int(time.timestamp() * 1000) + 123 - 1_288_834_974_657) << 22


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("date,time,timezone", "2020-04-13,19:44:00,+0530"),
        ("date,time,timezone", "2020-04-13,19:44:00,530"),
        ("date,time,timezone", "2020-04-13,11:14:00,-300"),
        ("created_at,utc_offset", "2020-04-13 09:14,-18000"),
        ("created_at,utc_offset", "2020-04-13 19:59,5.75"),
        ("created_at,tz", "2020-04-13 16:14,UTC+2"),
        ("created_at,tz", "2020-04-13 16:14,Europe/Madrid"),
        ("created_at,tz", "2020-04-13 14:14,UTC"),
        ("created_at,timezone", "2020-04-13 16:14:00 CEST,+0200"),
        ("created_at,timezone", "2020-04-13 19:44:00 India Standard Time,+0530"),
        ("created_at,timezone", "2020-04-13 15:14:00 GMT Daylight Time,+0100"),
        ("created_at,timezone", "2020-04-13 22:14:00 中国标准时间,+0800"),
        ("created_at,timezone", "2020-04-13 11:14:00 AMST,-0300"),
        ("created_at", "2020-04-13 16:14:00 Europe/Madrid"),
        ("created_at", "2020-04-13T14:14:00+00:00Z"),
        ("Date (UTC),Time", "13.04.2020,1414"),
        ("created_at,created_at_utc", "2020-04-13 16:14,2020-04-13 14:14"),
        ("created_at,bbox_coords", "2020-04-13 14:14,NA"),
    ],
)
def test_what_the_file_says_of_its_zone_wins_over_the_setting(read, columns, cells):
    assert read(f"id,user,text,{columns}\n1,7,a,{cells}", timezone="Asia/Tokyo").posts["created_at"].item() == TIME


def test_a_tweets_id_tells_the_zone(load):
    header, row = "id,user,text,time,timezone\n", f"{tweet_id(TIME)},7,a,2020-04-13 19:44,"
    for offset in ("", "+0100"):
        assert load(header + row + offset).posts["created_at"].item() == TIME
    obeyed = load(header + row, timezone="UTC")
    assert obeyed.posts["created_at"].item().hour == 19
    assert "ids say otherwise" in obeyed.notes[0]


def test_the_id_tells_which_of_two_hours_it_is_when_clocks_go_back(read):
    second = dt.datetime(2020, 11, 1, 6, 30, tzinfo=dt.UTC)
    content = f"id,user,text,time\n{tweet_id(second)},7,a,2020-11-01 01:30:00"
    assert read(content, timezone="America/New_York").posts["created_at"].item() == second


def test_a_time_without_a_zone_stands_only_if_the_citys_clock_is_utc(load):
    london = "id,user,text,lat,lon,time\n1,7,a,51.5,-0.12,"
    assert load(london + "2020-01-13 14:14").posts["created_at"].item() == TIME.replace(month=1)
    with pytest.raises(PgentError, match=r"reading\.timezone=UTC or --set reading\.timezone=Europe/London"):
        load(london + "2020-04-13 14:14")
    with pytest.raises(PgentError, match=r"reading\.timezone"):
        load("id,user,text,time,utc_offset\n1,7,a,2020-01-13 14:14,330")  # minutes, or 03:30


@pytest.mark.parametrize("written", ["2020-04-13 16:14:00 CEST Mon", "Mon Apr 13 16:14:00 CEST 2020"])
def test_an_abbreviation_is_read_once_the_users_zone_explains_it(load, written):
    for settings in ({"timezone": "Europe/Paris"}, {"city": {"timezone": "Europe/Paris"}}):
        assert load(table(written), **settings).posts["created_at"].item() == TIME
    for settings in ({}, {"timezone": "UTC"}):
        with pytest.raises(PgentError, match=r"CEST.*reading\.timezone"):
            load(table(written), **settings)


def test_a_workbook_that_counts_from_1904(read):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"date_1904": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet, wall = book.add_worksheet(), TIME.replace(tzinfo=None)
        serial = (wall - dt.datetime(1904, 1, 1)) / dt.timedelta(days=1)
        for number, row in enumerate([["id", "user", "text", "time"], [1, 7, "a", wall], [2, 7, "a", serial]]):
            sheet.write_row(number, 0, row)
    assert read(file.getvalue()).posts["created_at"].to_list() == [TIME] * 2
