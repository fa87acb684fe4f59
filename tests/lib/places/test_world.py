import polars as pl
import pyarrow.parquet as pq
import pytest
import shapely

from pgent_lib.core.errors import PgentError
from pgent_lib.places.world import FORMAT, KINDS, PATH, SCHEMA, distinct_names, region_label, regions_named, world

HOUSTON, TEXAS, HARRIS = "geonames:4699066", "geonames:4736286", "geonames:4696376"


@pytest.fixture(scope="module")
def places():
    return world().collect()


def test_the_file_is_small_and_says_what_it_is(places):
    metadata = pq.read_metadata(PATH).metadata
    assert PATH.stat().st_size <= 25_000_000
    assert int(metadata[b"format"]) == FORMAT
    assert b"GeoNames (CC BY 4.0)" in metadata[b"credits"]
    assert places.schema == SCHEMA
    assert set(places["kind"]) == set(KINDS)


def test_every_place_has_its_own_id_a_point_and_parents_in_its_country(places):
    assert places["place_id"].is_unique().all()
    assert places.select(pl.col("lat").is_between(-90, 90) & pl.col("lon").is_between(-180, 180)).to_series().all()
    assert (places["radius_m"] > 0).all() and places["radius_m"].is_finite().all()
    for kind in ("region", "county"):
        keys = sorted({"country", "region_id", f"{kind}_id"})
        orphans = places.drop_nulls(f"{kind}_id").join(places.filter(kind=kind), on=keys, how="anti", nulls_equal=True)
        assert orphans["name"].to_list() == []
        assert places.filter(pl.col("kind") == kind, pl.col(f"{kind}_id").ne_missing(pl.col("place_id"))).is_empty()


def test_a_town_has_its_parents_and_its_names_without_junk(places):
    houston = places.filter(place_id=HOUSTON).row(0, named=True)
    assert (houston["region_id"], houston["county_id"], houston["continent"]) == (TEXAS, HARRIS, "North America")
    assert {"Хьюстон", "ヒューストン", "휴스턴"} <= set(houston["other_names"])
    assert not {"hyu seu teon", "Kh'juston", "HOU", "Houston"} & set(houston["other_names"])
    names = places.select(pl.concat_list("other_names", "abbreviations").explode()).to_series().drop_nulls()
    assert names.filter(~names.str.contains(r"\pL") | (names.str.len_chars() < 2)).to_list() == []


@pytest.mark.parametrize(
    ("written", "name", "kind"),
    [
        ("Harris", "Harris County", "county"),
        ("Ernakulam District", "Ernakulam", "county"),
        ("Provincia de Manabí", "Manabí", "region"),
        ("東京", "Tokyo", "region"),
        ("北京市", "Beijing", "region"),
        ("Bayern", "Bavaria", "region"),
        ("Calif.", "California", "region"),
        ("Burma", "Myanmar", "country"),
        ("ญี่ปุ่น", "Japan", "country"),
        ("Caribe", "Caribbean", "continent"),
        ("Pulau Lombok", "Lombok", "island"),
        ("Mississippi", "Mississippi River", "water"),
    ],
)
def test_places_have_the_names_that_people_write(places, written, name, kind):
    names = places.filter(name=name, kind=kind).select(pl.concat_list("other_names", "abbreviations").explode())
    assert written in names.to_series()


def test_a_label_point_lies_in_its_outline(places):
    outlined = places.filter(pl.col("shape").is_not_null(), pl.col("radius_m") > 10_000)
    shapes = shapely.from_wkb(outlined["shape"].to_numpy())
    assert len(shapes) > 2_500
    assert shapely.intersects_xy(shapes, outlined["lon", "lat"].to_numpy()).all()


def test_distinct_names_tell_all_places_of_a_kind_apart_whichever_are_asked_for(places):
    named = places.with_columns(distinct=distinct_names(places))
    assert named["distinct"].null_count() == 0
    assert named.select("kind", pl.col("distinct").str.to_lowercase()).is_unique().all()
    some = named.sample(300, seed=1, shuffle=True)
    assert distinct_names(some).to_list() == some["distinct"].to_list()
    asked = pl.DataFrame({"place_id": ["geonames:4250542", TEXAS, "mine:1", HARRIS, TEXAS]})
    assert distinct_names(asked).to_list() == ["Springfield, Illinois", "Texas", None, "Harris County, Texas", "Texas"]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (["texas", "US-TX", "TX", TEXAS, "Техас", "Texas, USA"], ["US-TX"]),
        (["NEPAL", "uk", "Mexico"], ["NP", "GB", "MX"]),
        (["Georgia, United States", "Georgia, Asia"], ["US-GA", "GE"]),
        (["Florida", "Punjab, Pakistan", "cote d'ivoire"], ["US-FL", "PK-PB", "CI"]),
        (["World"], []),
    ],
)
def test_regions_are_found_by_name_code_or_id(values, codes):
    assert regions_named(values)["iso_code"].to_list() == codes


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("Georgia", r'(?s)"Georgia, United States".*"Georgia, Asia"'),
        ("Queenslnd", "Did you mean 'Queensland'"),
        ("Texas, France", "No country, state or province"),
        ("", "No country, state or province"),
    ],
)
def test_a_region_that_is_ambiguous_or_unknown_is_refused(value, message):
    with pytest.raises(PgentError, match=message):
        regions_named([value])


def test_every_regions_label_is_read_back(places):
    regions = places.filter(pl.col("kind").is_in(["country", "region"])).select("place_id")
    labels = [region_label(region) for region in regions.iter_rows(named=True)]
    assert regions_named(labels)["place_id"].to_list() == regions["place_id"].to_list()
    assert sum(":" in label for label in labels) < 10
