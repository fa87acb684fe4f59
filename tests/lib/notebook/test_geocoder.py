import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from pgent_lib import Geocoder, PgentError, geocode, read_posts, synthetic
from pgent_lib.core.geometry import HIT_M, distance_m

TEXTS = [f"back at {name} again" for name, *_ in synthetic.VENUES[:8]]


@pytest.fixture(scope="module")
def geocoder(city, settings):
    return Geocoder(settings).fit(city)


def hits(answers, lat, lon):
    return answers.select(distance_m(pl.col("lat"), pl.col("lon"), pl.Series(lat), pl.Series(lon)) <= HIT_M).to_series()


def test_posts_get_the_pipelines_geocodes_row_for_row(geocoder, city, unreleased, query):
    shuffled = city.sample(fraction=1, shuffle=True, seed=0)
    answers = geocoder.predict(shuffled.to_pandas())
    stored = query(unreleased / "warehouse.duckdb", "FROM geocodes").select(answers.columns)
    assert_frame_equal(
        answers, shuffled.select("post_id").join(stored, on="post_id", how="left", maintain_order="left")
    )


def test_a_posts_own_position_is_never_read_and_a_rejected_row_keeps_its_place(geocoder, city):
    new = city.drop_nulls("lat").tail(20).with_columns(post_id="new" + pl.col("post_id"))
    new = new.with_columns(created_at=pl.when(pl.int_range(pl.len()) != 3).then("created_at"))
    with pytest.warns(UserWarning, match="line 4"):
        answers, blind = geocoder.predict(new), geocoder.predict(new.drop("lat", "lon"))
    assert_frame_equal(answers, blind)
    assert answers["lat"].is_null().arg_true().to_list() == [3]


def test_a_post_that_only_shares_its_id_with_a_fitted_geotag_is_placed(geocoder, city):
    others = city.filter(pl.col("lat").is_null()).tail(5).with_columns(city.drop_nulls("lat")["post_id"].head(5))
    assert geocoder.predict(others)["lat"].count() == 5


def test_a_scrubbed_post_is_not_placed_even_from_a_frame_or_a_saved_copy(geocoder, city, settings, tmp_path):
    (posts := city.head(200)).write_parquet(tmp_path / "posts.parquet")
    last = posts.drop_nulls("lat").row(-1, named=True)
    notice = {"scrub_geo": {"user_id_str": last["user_id"], "up_to_status_id_str": last["post_id"]}}
    (tmp_path / "notice.jsonl").write_text(json.dumps(notice))
    read = read_posts(tmp_path).to_pandas()
    assert last["post_id"] not in geocode(read, settings)["post_id"]
    assert geocoder.predict(read).filter(post_id=last["post_id"])["lat"].to_list() == [None]
    read.to_csv(saved := tmp_path / "saved.csv")
    assert last["post_id"] not in geocode(saved, settings)["post_id"]
    assert last["post_id"] in geocode(read.drop(columns="geo_scrubbed"), settings)["post_id"]


def test_a_gazetteer_alone_places_texts_that_name_its_places(places):
    geocoder = Geocoder().fit(places=places)
    _, lat, lon, _ = zip(*synthetic.VENUES[:8], strict=True)
    answers = geocoder.predict([*TEXTS, "so tired"])
    assert geocoder.settings_.city.timezone == synthetic.ZONE
    assert hits(answers[:-1], lat, lon).all()
    assert answers["place_name"][2] == "Queen Victoria Market"
    assert answers["confidence"][-1] < answers["confidence"][:-1].min()
    assert "Queen Victoria Market" in geocoder.explain(TEXTS[2])["evidence"][0]


def test_a_text_gets_one_answer_however_it_comes_and_whatever_comes_with_it(geocoder):
    texts = [*TEXTS, None]
    alone = pl.concat(geocoder.predict(text or "") for text in texts)
    kinds = tuple, iter, np.array, pd.Series, pl.Series, pa.array, lambda texts: pd.DataFrame({"words": texts})
    for kind in kinds:
        assert_frame_equal(geocoder.predict(kind(texts)), alone)
    assert geocoder.predict([]).schema == alone.schema
    assert_frame_equal(geocoder.predict([f"{TEXTS[0]} \ud83d", pd.NA]), geocoder.predict([f"{TEXTS[0]} ?", ""]))
    for wrong in ([1, 2], pd.Series(["a", 2]), {"text": "a"}, b"a"):
        with pytest.raises(PgentError, match=r"Texts must be strings|neither a path nor a frame"):
            geocoder.predict(wrong)
    with pytest.warns(UserWarning, match="give a pathlib"):
        geocoder.predict(__file__)


def test_a_text_is_nobodys_even_where_ids_are_small_numbers(city, settings, monkeypatch):
    monkeypatch.setattr("pgent_lib.matching.fitted_matcher._TEXTS_AT_ONCE", 70)
    numbered = city.head(600).with_columns(pl.col("user_id").str.strip_prefix("synthetic_"))
    answers = Geocoder(settings).fit(numbered).predict(["so tired"] * 200)
    assert (len(answers), answers["confidence"].count(), answers.n_unique()) == (200, 200, 1)


def test_an_explanation_lists_the_predictions_candidates(geocoder, city):
    post = city.filter(pl.col("lat").is_null(), pl.col("text").str.contains("scoreboard"))[-1]
    own = city.filter(user_id=post["user_id"][0])
    for explained, answer in (
        (geocoder.explain("what a scoreboard"), geocoder.predict("what a scoreboard")),
        (geocoder.explain(post), geocoder.predict(post)),
        (geocoder.explain(own, post["post_id"][0]), geocoder.predict(own).join(post["post_id",], on="post_id")),
    ):
        assert explained["probability"].to_list() == pytest.approx(answer["candidate_probabilities"][0].to_list())
        assert "scoreboard" in explained["evidence"][0]
    with pytest.raises(PgentError, match="Say which"):
        geocoder.explain(own)


def test_a_saved_geocoder_answers_alike_is_private_and_holds_no_untagged_post(city, places, tmp_path):
    geocoder, file = Geocoder().fit(city.head(400), places), tmp_path / "model"
    geocoder.save(file)
    assert_frame_equal(Geocoder.load(file).predict(TEXTS), geocoder.predict(TEXTS))
    assert file.stat().st_mode & 0o077 == 0
    assert list(tmp_path.iterdir()) == [file]
    with zipfile.ZipFile(file) as archive:
        assert json.loads(archive.read("model.json"))["notice"].startswith("Private")
        assert set(pl.read_parquet(archive.read("geotags.parquet"))["post_id"]) == set(
            city[:400].drop_nulls()["post_id"]
        )


def test_what_is_no_saved_geocoder_is_refused(geocoder, tmp_path):
    geocoder.save(tmp_path / "whole")
    (tmp_path / "cut").write_bytes((tmp_path / "whole").read_bytes()[:-2000])
    (tmp_path / "pickle").write_bytes(pickle.dumps({"format_version": 1}))
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("model.json", '{"format_version": 99}')
    for name, cause in {"cut": "damaged", "pickle": "not written by", "newer": "version 99", "none": "no file"}.items():
        with pytest.raises(PgentError, match=cause):
            Geocoder.load(tmp_path / name)
    with pytest.raises(PgentError, match="not fitted"):
        Geocoder().predict("hello")
    with pytest.raises(PgentError, match="posts with geotags, a gazetteer"):
        Geocoder().fit()
