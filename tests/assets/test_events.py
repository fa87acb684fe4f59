"""The assets `not_places` and `events`, and `pgent not-places`."""

import datetime as dt

import polars as pl
import pytest

from pgent_assets.planning import products, stages
from pgent_assets.planning.stages import Versions, lineage
from pgent_lib import synthetic
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings

BOT = "synthetic_200"
TAG, PARK = (-37.9012, 145.1034), (-37.7011, 144.9022)
EVENING = synthetic.START.astimezone(dt.UTC) + dt.timedelta(days=9, hours=19)


def write_posts(file, posts):
    """From author, minutes after EVENING, text and point."""
    rows = [
        (f"{file.stem}{n}", author, EVENING + dt.timedelta(minutes=minutes), text, *point)
        for n, (author, minutes, text, point) in enumerate(posts)
    ]
    pl.DataFrame(rows, ["post_id", "user_id", "created_at", "text", "lat", "lon"], orient="row").write_parquet(file)
    return file


def test_a_run_finds_a_geocoded_crowd_and_no_event_on_a_town_tag(pgent, query, fresh, tmp_path):
    posts = [(f"fan{n}", n, "#quollfest at Lyrebird Gardens", PARK if n < 6 else (None, None)) for n in range(30)]
    posts += [(f"local{n}", n, "hello \x1b[2J @ Melbourne, Victoria", TAG) for n in range(30)]
    # Without a geotag, a feed is no bot: its text may decide nothing about others.
    feed = "Current weather at the station: {} degrees and light clouds, wind from the north and no rain today"
    posts += [("feed", -60 * n, feed.format(n), (None, None)) for n in range(40)]
    pgent("run", write_posts(tmp_path / "late.parquet", posts), "--home", fresh)

    warehouse = fresh / "warehouse.duckdb"
    listed = query(warehouse, "SELECT user_id, lat, lon, name FROM not_places").rows()
    assert set(listed) == {(BOT, None, None, None), (None, *TAG, "Melbourne")}
    events = query(warehouse, "FROM events ORDER BY score DESC")
    crowd = events.filter(pl.col("keywords").list.contains("quollfest"))
    assert crowd["authors", "geotag_authors"].rows() == [(30, 6)]
    assert events.filter((pl.col("lat") - TAG[0]).abs() + (pl.col("lon") - TAG[1]).abs() < 0.005).is_empty()
    shown = pgent("not-places", "--home", fresh)
    assert "-37.9012,145.1034 (Melbourne): 30 geotags by 30 authors" in shown
    assert BOT in shown
    assert "\x1b" not in shown


def test_a_later_ruling_replaces_an_earlier_one_and_a_mistake_is_refused(pgent, query, fresh):
    lat, lon = query(fresh / "warehouse.duckdb", f"SELECT lat, lon FROM posts WHERE user_id = '{BOT}'").row(0)
    shown = pgent("not-places", "--person", BOT, "--venue", f"{lat},{lon}", "--home", fresh)
    assert "Town tags: 0.\nBots: 0." in shown
    shown = pgent("not-places", "--bot", BOT, "--town-tag", f"{lat + 1e-7},{lon}", "--home", fresh)
    assert shown.count("named in the settings") == 2
    saved = (fresh / "pgent.toml").read_text()
    for option, value, cause in (("--venue", f"{lon - 100},{lat}", "No geotag"), ("--bot", "nobody", "No author")):
        with pytest.raises(PgentError, match=cause):
            pgent("not-places", option, value, "--home", fresh)
    assert (fresh / "pgent.toml").read_text() == saved


def test_a_ruling_makes_the_seeds_geocodes_and_events_stale():
    before, after = Versions(Settings()), Versions(Settings(not_places={"venues": [TAG]}))
    assert all(before[asset] != after[asset] for asset in (stages.SEEDS, stages.GEOCODES, products.EVENTS))


def test_events_feed_no_slot_and_no_count():
    assert not [asset.name for asset in (*stages.STAGES, products.COUNTS) if "events" in lineage(asset)]
