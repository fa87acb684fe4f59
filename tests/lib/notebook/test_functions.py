"""The functions give what the pipeline gives."""

import geopandas
import h3
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import pgent_lib
from pgent_lib import PgentError, synthetic
from pgent_lib.core.geometry import distance_m


@pytest.fixture(scope="module")
def geocodes(city, settings):
    return pgent_lib.geocode(city.to_pandas(), settings)


def test_seeds_lie_at_the_busiest_venue(city):
    _, lat, lon, _ = synthetic.VENUES[1]
    seeds = pgent_lib.find_seeds(city)
    assert seeds.select(distance_m(pl.col("lat"), pl.col("lon"), pl.lit(lat), pl.lit(lon)).min()).item() < 150


def test_most_busy_events_are_planted_ones_and_no_keyword_repeats_a_phrase(city):
    busiest = [set(keywords) for keywords in pgent_lib.find_events(city)["keywords"].head(10)]
    assert sum(not keywords.isdisjoint(synthetic.EVENTS) for keywords in busiest) >= 7
    for keywords in busiest:
        assert keywords.isdisjoint(word for phrase in keywords if " " in phrase for word in phrase.split())


def test_the_geocodes_are_the_pipelines(geocodes, unreleased, query):
    assert_frame_equal(geocodes, query(unreleased / "warehouse.duckdb", "FROM geocodes"), check_row_order=False)


def test_the_counts_are_the_commands(city, settings, geocodes, pgent, fresh, tmp_path):
    file = synthetic.write_districts(tmp_path / "districts.geojson")
    pgent("counts", "--by", file, "--topic", "coffee, rain*", "--out", tmp_path / "counts.parquet", "--home", fresh)
    districts = geopandas.read_file(file).to_crs("EPSG:7855")
    as_predicted = city.select("post_id").join(geocodes.drop("slot", "above_threshold"), on="post_id", how="left")
    counts = pgent_lib.count_by_area(
        city, districts, settings, geocodes=as_predicted.to_pandas(), topic="coffee, rain*"
    )
    expected = pl.read_parquet(tmp_path / "counts.parquet")
    columns = "area", "start", "authors", "located", "low", "high"
    assert_frame_equal(counts[columns], expected[columns], check_row_order=False, abs_tol=0.01)

    drawn = (
        pgent_lib.to_geopandas(counts, districts).to_crs(districts.crs).dropna(subset="area").groupby("area").first()
    )
    assert drawn.geometry.area.to_dict() == pytest.approx(districts.set_index("name").area.to_dict())


def test_counts_by_hexagon_get_their_cells_outlines(city, settings, geocodes):
    counts = pgent_lib.count_by_area(city, "h3:6", settings, geocodes=geocodes, period="all")
    cells = pgent_lib.to_geopandas(counts.drop_nulls("area"), "h3:6")
    middles = cells.representative_point()
    assert [h3.latlng_to_cell(point.y, point.x, 6) for point in middles] == list(cells["area"])


def test_posts_with_no_evidence_are_refused_with_the_remedy(city, places):
    bare = city.head(50).drop("lat", "lon")
    with pytest.raises(PgentError, match=r"None of the posts has a geotag.*places="):
        pgent_lib.geocode(bare)
    with pytest.raises(PgentError, match="No geotag lies inside the city's box"):
        pgent_lib.geocode(bare, pgent_lib.Settings(city={"name": "Nairobi"}), places=places)
