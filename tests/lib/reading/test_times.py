import datetime as dt

import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading import cells, delimited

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
    monkeypatch.setattr(delimited, "_TOP_CHARS", 20)
    monkeypatch.setattr(cells, "BATCH_ROWS", 1)
    assert read(table("01/02/2020 10:00", telling)).posts["created_at"].dt.month().to_list() == [month, 4]


@pytest.mark.parametrize("written", [["01/02/2020 10:00"], ["13/04/2020 10:00", "04/13/2020 10:00"]])
def test_an_order_that_cannot_be_told_is_refused(read, written):
    with pytest.raises(PgentError, match=r"reading\.date_order"):
        read(table(*written))


def test_a_stated_order(read):
    assert read(table("01/02/2020 10:00"), date_order="month_first").posts["created_at"][0].month == 1
