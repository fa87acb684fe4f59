"""An archive with few geotags, through the commands."""

import polars as pl
from polars.testing import assert_frame_equal

from pgent_lib import synthetic
from pgent_lib.core.posts import prepare_posts
from tests.lib.matching.archives import run


def test_days_run_alone_get_the_geocodes_of_the_whole_archive_and_explain_them(pgent, query, city_options, tmp_path):
    city, home = synthetic.make_city(days=40, authors=30, geotaggers=0.3), tmp_path / "home"
    city.drop("true_lat", "true_lon").write_parquet(tmp_path / "posts.parquet")
    places = synthetic.write_gazetteer(tmp_path / "places.geojson")
    dates = "--from", "2017-05-17", "--to", "2017-05-18"
    pgent(
        "run",
        tmp_path / "posts.parquet",
        "--places",
        places,
        *city_options,
        *dates,
        "--set=matching.max_history_posts=40",
        "--home",
        home,
    )

    stored = query(home / "warehouse.duckdb", "FROM geocodes ORDER BY post_id")
    whole = run(
        prepare_posts(city, synthetic.ZONE),
        places=query(home / "warehouse.duckdb", "FROM places"),
        detect=True,
        max_history_posts=40,
    )
    assert len(stored) > 40
    assert_frame_equal(stored, whole.filter(pl.col("slot").is_in(stored["slot"].implode())), check_exact=True)

    surest = (
        stored.join(city.filter(pl.col("text").str.contains(" at ")), on="post_id")
        .sort("confidence")
        .row(-1, named=True)
    )
    heading, evidence = pgent("explain", surest["post_id"], "--home", home).splitlines()[2:4]
    assert heading.endswith(surest["place_name"]) and evidence.split()[0] == "names"
    assert evidence.split()[1].strip(",") in surest["text"]
