"""`pgent evaluate` on homes with few geotags."""

import polars as pl

from pgent_lib import synthetic
from tests.sketch import make_places


def test_a_thin_home_is_judged_by_its_strangers_and_a_bare_one_cannot_tell(pgent, query, city_options, tmp_path):
    thin = synthetic.make_city(days=6, authors=150, geotaggers=0.12)
    thin.write_parquet(tmp_path / "thin.parquet")
    pgent("ingest", tmp_path / "thin.parquet", *city_options, "--home", tmp_path / "thin")
    printed = pgent("evaluate", "--home", tmp_path / "thin")
    sql = "FROM evaluation WHERE method = 'ranker' AND metric = 'hit_500m' ORDER BY author_group"
    everyone, returning, strangers = query(tmp_path / "thin/warehouse.duckdb", sql).to_dicts()
    assert strangers["share"] > 0.9
    assert abs(everyone["value"] - sum(group["share"] * group["value"] for group in (returning, strangers))) < 1e-9
    assert "Too few geotags to tell: authors with no geotag wrote" in printed
    assert "A larger epsilon buys fewer draws" in printed

    thin.with_columns(lat=pl.lit(None, pl.Float64), lon=pl.lit(None, pl.Float64)).write_csv(tmp_path / "bare.csv")
    make_places().select("name", "kind", "lat", "lon").write_csv(tmp_path / "places.csv")
    pgent("ingest", tmp_path / "bare.csv", *city_options, "--home", tmp_path / "bare")
    pgent("places", "add", tmp_path / "places.csv", "--home", tmp_path / "bare")
    assert "Too few geotags to tell how accurate" in pgent("evaluate", "--home", tmp_path / "bare")
    assert query(tmp_path / "bare/warehouse.duckdb", "FROM evaluation").is_empty()
