"""The private page in a browser, against the home's own tables."""

import datetime as dt
import itertools

import duckdb
import pytest

from pgent_lib.catalog.events import IS_PLACE
from pgent_lib.catalog.posts import IS_GEOTAG, IS_TO_PLACE

ATTACK = "</script><img src=x onerror=alert(1)><!--"
on_each_screen = pytest.mark.parametrize("screen", ["desktop", "phone"])


@pytest.fixture
def stored(query, studied):
    return lambda sql: query(studied / "warehouse.duckdb", sql).rows()


@on_each_screen
def test_the_first_screen_and_the_precision_picker_give_the_stored_figures(read, studied, stored, screen):
    reader = read(studied / "report.html", screen)
    assert reader.text("h1") == "Melbourne, Australia"
    assert reader.text("#dates").startswith("10 April 2017 to 19 April 2017")
    ((posts, authors, geotags, to_place, placed),) = stored(
        f"""SELECT count(*), count(DISTINCT user_id), count(*) FILTER ({IS_GEOTAG}), count(*) FILTER ({IS_TO_PLACE}),
        (SELECT count(*) FROM confident_geocodes) FROM posts"""
    )
    assert reader.numbers("#total-posts") == [posts, authors]
    assert reader.numbers("#total-geotags")[0] == geotags
    assert reader.numbers("#total-placed")[:2] == [placed, to_place]
    assert "by the ranker" in reader.text("#total-placed")
    (rate,) = stored(
        """SELECT round(100 * low), round(100 * high), 500, 95, posts, authors FROM evaluation
        WHERE (method, author_group, metric) = ('ranker', 'all', 'hit_500m')"""
    )
    assert reader.numbers("#total-accuracy") == list(rate), "so small a test gives only a range"
    assert [tuple(reader.numbers("#total-placed")[-2:])] == stored(
        "SELECT max(answers), max(authors) FROM evaluation_curves WHERE method = 'ranker' AND confidence >= 0.7"
    )
    last = reader.page.locator("#total-accuracy").bounding_box()
    assert last["y"] + last["height"] < reader.page.viewport_size["height"]
    assert not reader.overflows()

    for precision in (70, 80):
        ((confidence, coverage, *tested),) = stored(
            f"""SELECT confidence, round(100 * coverage), round(100 * low), round(100 * high), answers, authors
            FROM evaluation_curves WHERE method = 'ranker' AND low >= {precision / 100} ORDER BY confidence LIMIT 1"""
        )
        ((kept,),) = stored(f"SELECT count(*) FROM geocodes WHERE confidence >= {confidence}")
        reader.page.fill("#precision", str(precision))
        assert reader.numbers("#reachable")[:2] == [confidence, coverage]
        assert "{:.0f}% to {:.0f}%".format(*tested) in reader.text("#tested")
        assert reader.numbers("#reachable")[-3:] == [*tested[2:], kept]
        reader.press("#use")
        assert (reader.numbers("#least"), reader.numbers("#geocodes-total")) == ([confidence], [kept])
    reader.page.fill("#precision", "99")
    assert reader.page.is_visible("#unreachable") and not reader.page.is_visible("#reachable")


@on_each_screen
def test_each_way_of_choosing_a_time_shows_that_times_posts(read, studied, stored, screen):
    reader = read(studied / "report.html", screen)

    def shows(start, hours, confidence=0.7):
        start = dt.datetime.fromisoformat(f"2017-04-{start}")
        during = f"slot >= '{start}' AND slot < '{start + dt.timedelta(hours=hours)}'"
        expected = stored(
            f"""SELECT (SELECT count(*) FROM geocodes WHERE {during} AND confidence >= {confidence}),
            (SELECT count(*) FROM posts WHERE {during} AND {IS_PLACE})"""
        )[0]
        assert (*reader.numbers("#geocodes-total"), *reader.numbers("#geotags-total")) == expected
        assert all(expected)

    shows("10 02", 240)
    reader.press("[value=day]")
    reader.page.fill("#from", "2017-04-14")
    assert reader.text("#when") == "Fri, 14 Apr 2017"
    shows("14 02", 24)
    reader.press("#later")
    shows("15 02", 24)
    reader.press("[value=slot]")
    reader.page.select_option("#hour", "18:00")
    shows("15 18", 4)
    reader.press("#earlier")
    shows("15 14", 4)
    reader.press("[value=week]")
    shows("10 02", 168)
    reader.press("[value=range]")
    reader.page.fill("#from", "2017-04-12")
    reader.page.fill("#to", "2017-04-13")
    shows("12 02", 48)
    reader.page.fill("#to", "2031-01-01")
    assert reader.page.is_visible("#date-help")
    shows("12 02", 48)

    width = reader.page.locator("#timeline").bounding_box()["width"]
    reader.press("#timeline", position={"x": 0.75 * width, "y": 30})
    shows("17 02", 24)
    reader.drag("#timeline", (0.205, 0.5), (0.495, 0.5))
    shows("12 02", 72)
    reader.page.fill("#confidence", "0.2")
    shows("12 02", 72, 0.2)
    reader.press("[value=all]")
    shows("10 02", 240, 0.2)

    labels = reader.page.locator("#timeline text").evaluate_all("all => all.map((t) => t.getBoundingClientRect())")
    assert len(labels) > 1
    assert all(one["right"] < other["left"] for one, other in itertools.pairwise(labels))


@on_each_screen
def test_each_layer_draws_its_table_and_answers_a_press(read, studied, stored, screen):
    reader = read(studied / "report.html", screen)
    assert {"Richmond", "Footscray", "St Kilda", "Brunswick", "Kew"} & set(reader.text("#in-view").split("; "))
    assert reader.text(".leaflet-control-scale").endswith("km")
    assert "made up for P-GENT's demo" in reader.text(".leaflet-control-attribution")

    reader.press("[data-layer=events]")
    assert not reader.marks("events")
    largest = max(reader.marks("geocodes"), key=lambda mark: mark["posts"])
    reader.press("#map", position={"x": largest["x"], "y": largest["y"]})
    assert f"{largest['posts']:,} geocoded posts" in reader.text("#popup")
    assert "In " in reader.text("#popup")

    reader.look_at(-37.8, 145, 8)
    for layer in ("geotags", "seeds"):
        assert not reader.marks(layer)
        reader.press(f"[data-layer={layer}]")
    for layer, rows in (("geocodes", "confident_geocodes"), ("geotags", f"posts WHERE {IS_PLACE}")):
        assert [(sum(mark["posts"] for mark in reader.marks(layer)),)] == stored(f"SELECT count(*) FROM {rows}")
    assert [(len(reader.marks("seeds")),)] == stored("SELECT count(DISTINCT (lat, lon)) FROM seeds")

    reader.press("[data-layer=counts]")
    for unit, days in (("all", "true"), ("day", "start = '2017-04-10 02:00'")):
        reader.press(f"[value={unit}]")
        counts = stored(
            f"""SELECT area, avg(authors), avg(low), avg(high), avg(located) FROM counts
            WHERE area NOT NULL AND NOT partial AND {days} GROUP BY area ORDER BY 2 DESC LIMIT 3"""
        )
        rows = [row for row in reader.rows("#areas") if row[0] != "Outside these areas"]
        for (area, *cells), (name, *figures) in zip(rows[:3], counts, strict=True):
            shown = [float(number) for cell in cells[-3:] for number in cell.split(" to ")]
            assert (area, shown) == (name, pytest.approx(figures, abs=0.51))
    reader.press(f"#areas tbody tr:has-text('{counts[0][0]}')")
    assert reader.text("#popup b").startswith(f"{counts[0][0]}: ")
    reader.page.select_option("[data-series=counts]", index=1)
    assert "daily" in reader.text("#area-title")

    reader.press("[data-layer=heatmaps]")
    assert "crowd" in reader.text("#area-title")
    assert not reader.page.is_checked("[data-layer=counts]")
    assert not reader.overflows()


@on_each_screen
def test_events_are_listed_searched_and_shown(read, studied, stored, screen):
    reader = read(studied / "report.html", screen)
    events = stored("SELECT event_id, place_name, authors, lat, lon, keywords FROM events ORDER BY score DESC, 1")
    reader.press("[value=events]")
    assert reader.numbers("#events-total") == [len(events)]
    listed = [(int(row[0]), row[1], int(row[-2])) for row in reader.rows("#events")]
    assert listed == [event[:3] for event in events[:10]]
    reader.press("#more")
    assert len(reader.rows("#events")) == min(30, len(events))

    rank, place, authors, lat, lon, keywords = events[2]
    reader.page.fill("#search", keywords[0].upper())
    found = [str(event[0]) for event in events if keywords[0] in " ".join([event[1].lower(), *event[5]])]
    assert [row[0] for row in reader.rows("#events")] == found
    reader.press(f"[data-event='{rank}']")
    assert reader.text("#popup b") == place
    assert f"{authors} authors" in reader.text("#popup")
    assert reader.centre() == pytest.approx([lat, lon], abs=0.005)
    assert reader.page.locator("#popup").bounding_box()["y"] > 0

    reader.page.fill("#search", "melbourne zoo")
    reader.press("#places button")
    assert reader.text("#popup b") == "Melbourne Zoo"


def test_marks_answer_to_hovering_and_a_search_pins_only_the_chosen_time(read, studied, stored):
    reader = read(studied / "report.html")
    pin = reader.marks("events")[-1]
    reader.page.hover("#map", position={"x": pin["x"], "y": pin["y"]})
    ((place, keyword, day),) = stored("SELECT place_name, keywords[1], first_slot::DATE FROM events WHERE event_id = 1")
    assert reader.text(".leaflet-tooltip").startswith(place)

    reader.page.fill("#search", keyword)
    reader.press("[value=day]")
    pinned = "m.drawn.some((mark) => mark.event?.rank === 1)"
    for date, is_pinned in ((str(day), True), ("2017-04-10" if day.day > 12 else "2017-04-19", False)):
        reader.page.fill("#from", date)
        assert reader.ask("marks", pinned) == is_pinned
        assert reader.rows("#events")[0][0] == "1"


def test_a_disc_is_named_by_what_its_own_posts_name(write_page, read, copied):
    with duckdb.connect(copied / "warehouse.duckdb") as connection:
        connection.execute(
            """CREATE TEMP TABLE piles AS SELECT post_id, pile, -37.6 AS lat, 145.2 + pile / 10 AS lon FROM (
                SELECT post_id, row_number() OVER (ORDER BY post_id) % 3 AS pile FROM confident_geocodes
                ORDER BY post_id LIMIT 90
            );
            UPDATE geocodes SET lat = piles.lat, lon = piles.lon, place_name = 'Café Blau' FROM piles
            WHERE geocodes.post_id = piles.post_id;
            UPDATE posts SET text = ['Hi @ Old Quarter, Kew', 'At #cafeblau', 'Hi @ home of ' || user_id][pile + 1]
            FROM piles WHERE posts.post_id = piles.post_id"""
        )
    reader = read(write_page(copied))
    for pile, title in enumerate(("Old Quarter", "Café Blau", "30 geocoded posts, probably written here")):
        reader.look_at(-37.6, 145.2 + pile / 10, 15)
        reader.page.press("#map", "Enter")
        assert reader.text("#popup b") == title


def test_only_posts_that_drew_a_place_are_said_to_have_one(read, studied, query):
    drawn = query(studied / "restricted.duckdb", "SELECT count(lat), count(*) FROM sanitized_geocodes").row(0)
    assert 0 < drawn[0] < drawn[1]
    assert read(studied / "report.html").numbers("#released-posts") == list(drawn)


def test_the_keyboard_reaches_and_works_every_control(read, studied):
    reader = read(studied / "report.html")
    keys, reached = reader.page.keyboard, set()
    reader.page.press("[value=events]", "Space")
    for _ in range(80):
        keys.press("Tab")
        reached.add(
            reader.page.evaluate("(({id, name, dataset}) => id || name || dataset.layer)(document.activeElement)")
        )
    controls = "unit earlier from to later timeline map whole-city confidence search list more precision use"
    assert {*controls.split(), "geocodes", "geotags", "events", "seeds", "counts", "heatmaps"} <= reached

    reader.page.press("#timeline", "ArrowRight")
    keys.press("ArrowRight")
    assert reader.text("#when") == "Tue, 11 Apr 2017"
    reader.page.press("[data-layer=geotags]", "Space")
    assert reader.marks("geotags")
    reader.page.press("#events button", "Enter")
    assert reader.text("#announced").startswith(reader.text("#events button"))
    west, zoom = reader.centre()[1], reader.ask("map", "m.map.getZoom()")
    reader.ask("map", "void m.map.once('zoomend', () => (document.body.dataset.zoomed = true))")
    reader.page.press(".leaflet-control-zoom-in", "Enter")
    reader.page.wait_for_selector("body[data-zoomed]")
    assert reader.ask("map", "m.map.getZoom()") > zoom
    reader.page.press("#whole-city", "Enter")
    assert reader.centre()[1] != west
    reader.page.press("#map", "Enter")
    assert reader.numbers("#popup small:last-child") == pytest.approx([abs(x) for x in reader.centre()], abs=0.02)


def test_one_finger_scrolls_the_page_and_two_move_the_map(read, studied):
    reader = read(studied / "report.html", "phone")
    reader.page.locator("#map").scroll_into_view_if_needed()
    centre, top = reader.centre(), reader.page.evaluate("scrollY")
    reader.drag("#map", (0.5, 0.8), (0.5, 0.3))
    reader.page.wait_for_function("(top) => scrollY > top", arg=top, polling=50)
    assert reader.centre() == centre
    assert reader.page.is_visible(".by-touch")

    reader.page.locator("#map").scroll_into_view_if_needed()
    reader.drag("#map", (0.3, 0.5), (0.7, 0.5), fingers=2)
    assert reader.centre()[1] < centre[1]


def test_words_and_names_stay_text(write_page, read, copied):
    with duckdb.connect(copied / "warehouse.duckdb") as connection:
        for change in (
            "events SET keywords = [$1], place_name = $1",
            "places SET name = $1 || name, source = $1",
            "areas SET area = $1 || area",
            "counts SET area = $1 || area, topic = $1",
        ):
            connection.execute(f"UPDATE {change}", [ATTACK])
        connection.execute("INSERT INTO rejected_rows (file, line, reason) VALUES ('posts.csv', 1, $1)", [ATTACK])
    reader = read(write_page(copied))
    reader.press("[data-layer=counts]")
    reader.page.fill("#search", "<img")
    reader.press("#events tbody tr")
    for part in ("#events", "#popup", "#places", "#areas", "#area-title", "#rejected", ".leaflet-control-attribution"):
        assert ATTACK in reader.text(part)
    assert not reader.page.locator("img").count()


def test_what_is_missing_or_stale_says_so_with_its_command(pgent, write_page, read, city_file, copied, tmp_path):
    home = tmp_path / "ingested"
    pgent("ingest", city_file, "--home", home)
    reader = read(write_page(home))
    for part, command in (
        ("#total-placed", "run"),
        ("#event-panel", "run"),
        ("#notices", "run"),
        ("#notices", "places fetch"),
        ("#total-accuracy", "evaluate"),
        (".layers", "heatmap crowd"),
    ):
        assert f"pgent {command} --home {home}" in reader.text(part)
    assert "0 events" not in reader.page.inner_text("body")
    assert "Melbourne" in reader.text("#in-view")

    pgent("ingest", city_file, "--set=matching.history_days=3", "--home", copied)
    reader = read(write_page(copied))
    for stale in ("geocodes", "events", "counts", "evaluation"):
        assert f"Stale {stale}" in reader.text("#notices")
    assert "stale test" in reader.text("#total-accuracy")


def test_ten_posts_make_a_page(pgent, write_page, read, city, tmp_path):
    city.sample(10, seed=1).write_parquet(tmp_path / "ten.parquet")
    for command in (("run", tmp_path / "ten.parquet"), ("evaluate",)):
        pgent(*command, "--home", tmp_path / "home")
    reader = read(write_page(tmp_path / "home"), "phone")
    assert reader.numbers("#total-posts")[0] == 10
    assert "too few geotags" in reader.text("#total-accuracy")
    assert "No crowd was unusual enough" in reader.text("#event-panel")
    assert reader.marks("geotags")
    assert reader.text("#in-view")
