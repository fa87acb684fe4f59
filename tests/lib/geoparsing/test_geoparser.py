"""The geoparser, with its built-in gazetteer and weights. Every text is made up."""

import random

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import pgent_lib
from pgent_assets.cli import pgent
from pgent_lib import Geocoder, PgentError
from pgent_lib.geoparsing.geoparser import Geoparser
from pgent_lib.geoparsing.region import find_region, units_of
from pgent_lib.geoparsing.training.made_up_posts import LANGUAGES, make_posts
from pgent_lib.geoparsing.weights import load_weights


@pytest.fixture(scope="module")
def anywhere():
    return Geoparser()


def sure(parser, text, *columns, profiles=False):
    found = parser.find(pl.Series([text]), profiles=profiles).filter(pl.col("confidence") >= 0.5)
    return [(text[start:end], *rest) for start, end, *rest in found.select("start", "end", *columns).rows()]


def test_a_mention_has_its_offsets_its_place_and_its_parents(anywhere):
    (mention,) = anywhere.mentions(
        pl.DataFrame({"post_id": ["7"], "text": ["🌊🌊 Bundaberg is under water"]})
    ).to_dicts()
    assert mention.pop("confidence") > 0.8 and mention.pop("town_id") == mention.pop("place_id")
    assert (mention["lat"], mention["lon"]) == pytest.approx((-24.87, 152.35), abs=0.02)
    expected = {"post_id": "7", "field": "text", "start": 3, "end": 12, "name": "Bundaberg", "kind": "town"}
    assert mention.items() >= (expected | {"region": "Queensland", "country": "AU", "continent": "Oceania"}).items()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Flooding in Paris tonight", [("Paris", "town", "FR")]),
        ("Flooding in Paris, Texas tonight", [("Paris", "town", "US"), ("Texas", "region", "US")]),
        ("No power in Birmingham, AL", [("Birmingham", "town", "US"), ("AL", "region", "US")]),
        ("Help is reaching Puerto Rico's hills", [("Puerto Rico", "country", "PR")]),
        ("Shelters are open in Harris County", [("Harris County", "county", "US")]),
        ("Buildings fell in Mexico City", [("Mexico City", "town", "MX")]),
        ("Thinking of you all #PrayForNepal", [("Nepal", "country", "NP")]),
        ("Send help #keralafloods", [("kerala", "region", "IN")]),
        ("Hochwasser in Muenchen", [("Muenchen", "town", "DE")]),
        ("пожар в Нижнем Новгороде", [("Нижнем Новгороде", "town", "RU")]),
        ("زلزال قوي بتركيا", [("بتركيا", "country", "TR")]),
        ("成都震感强烈", [("成都", "town", "CN")]),
        ("Reading a nice book on my mobile", []),
        ("President Obama spoke with Hillary Clinton", []),
        ("Prices will rise, the New York Times reports", []),
        ("thanks @Nebraska https://example.org/Houston", []),
    ],
)
def test_worked_examples(anywhere, text, expected):
    assert sure(anywhere, text, "kind", "country") == expected


def test_the_region_chooses_among_namesakes():
    text = "The water is rising in Newcastle"
    assert [sure(Geoparser([region]), text, "country")[0][1] for region in ("New South Wales", "England")] == [
        "AU",
        "GB",
    ]


def test_a_small_state_outside_the_region_is_no_unknown_name():
    text = "Most homes on Barbuda have lost their roofs"
    assert sure(Geoparser(["Florida"]), text, "kind", "country") == [("Barbuda", "region", "AG")]


def test_a_name_that_no_gazetteer_holds_is_kept_without_a_position(anywhere):
    text = "Families are stranded in Vembarakkode, please send boats"
    assert sure(anywhere, text, "name", "lat", "kind") == [("Vembarakkode", "Vembarakkode", None, None)]
    places = pl.DataFrame({"name": ["Vembarakkode"], "kind": ["neighbourhood"], "lat": [9.98], "lon": [76.3]})
    assert sure(Geoparser(places=places), text, "lat", "region") == [("Vembarakkode", 9.98, "Kerala")]


@pytest.mark.parametrize(
    ("profile", "regions"),
    [
        ("houston", ["Texas"]),
        ("Portland, ME", ["Maine"] * 2),
        ("東京", ["Tokyo"]),
        ("Bay Area", ["California"]),
        ("in my own head", []),
    ],
)
def test_a_profile_is_read_the_same_way(anywhere, profile, regions):
    assert [region for _, region in sure(anywhere, profile, "region", profiles=True)] == regions


@pytest.mark.parametrize("seed", range(2))
def test_a_texts_mentions_do_not_depend_on_the_other_texts(anywhere, seed):
    rng = random.Random(seed)
    texts = pl.concat(make_posts(code, 15, seed).texts for code in [*rng.sample(sorted(LANGUAGES)[:12], 3), "tr"])
    texts = pl.concat([texts, texts.head(5), pl.Series(["", None, "#", "Texas", ", Texas"])]).shuffle(seed)
    together = anywhere.find(texts)
    alone = (anywhere.find(texts[row : row + 1]).with_columns(row=pl.lit(row, pl.UInt32)) for row in range(len(texts)))
    assert len(together) > 20
    assert_frame_equal(together, pl.concat(alone), check_exact=True)
    assert together.select((pl.col("start") >= pl.col("end").shift().over("row")).all()).item()


def test_a_text_with_thousands_of_names_gives_them_all(anywhere):
    text = "Roads are closed in Houston, Texas and in Lagos. " * 2000
    assert [name for name, *_ in sure(anywhere, text)] == ["Houston", "Texas", "Lagos"] * 2000


FAR_APART = "Brazil", "Japan", "Egypt", "Russia", "Germany", "France", "Kenya", "Canada"


def named_by(**authors):
    """Mentions of some places, each by its own authors."""
    found = Geoparser().find(pl.Series([*authors]), profiles=True)
    repeated = found[np.repeat(np.arange(len(authors)), list(authors.values()))]
    return repeated.with_row_index("author")


@pytest.mark.parametrize(
    ("authors", "region"),
    [
        ({"Houston": 200, "Texas": 300, "Louisiana": 50, "Ohio": 10, "China": 30}, ["Texas", "Louisiana"]),
        ({"Ecuador": 500, "Quito": 30}, ["Ecuador"]),
        ({"Houston": 19}, ["world"]),
        ({"China": 25, "India": 25, "Texas": 25} | dict.fromkeys(FAR_APART, 19), ["world"]),
    ],
)
def test_a_region_is_the_few_units_that_most_authors_name(authors, region):
    assert units_of(named_by(**authors)) == region


def test_one_author_cannot_make_a_region():
    posts = pl.DataFrame({"text": [f"Flood number {n} in Houston" for n in range(40)], "user_id": "one"})
    assert find_region(posts) == ["world"]
    for authors in (pl.int_range(40), None):  # without authors, each post is its own
        assert find_region(posts.with_columns(user_id=authors)) == ["Texas"]


def test_the_function_takes_strings_frames_and_files(tmp_path):
    texts = ["nothing here", "Smoke over Lisbon"]
    frame = pl.DataFrame({"id": ["a", "b"], "Text": texts, "user_location": ["Oslo, Norway", None]})
    frame.write_csv(tmp_path / "posts.csv", separator=";")
    columns = "post_id", "field", "name"
    assert pgent_lib.find_mentions(texts[1])[columns].rows() == [("1", "text", "Lisbon")]
    assert pgent_lib.find_mentions(texts)[columns].rows() == [("2", "text", "Lisbon")]
    expected = [("a", "profile", "Oslo"), ("a", "profile", "Norway"), ("b", "text", "Lisbon")]
    for given in (frame, frame.to_pandas(), tmp_path / "posts.csv"):
        assert pgent_lib.find_mentions(given)[columns].rows() == expected
    assert pgent_lib.find_mentions([]).columns == pgent_lib.find_mentions(texts).columns


def command(*arguments):
    return CliRunner().invoke(pgent, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_needs_no_home_and_shows_only_unknown_names_that_five_authors_used(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(f"u{n}", "Families are stranded in Vembarakkode, near Kochi") for n in range(5)]
    rows += [(f"u{n % 4}", f"{n} families are stranded in Thazhuppanoor, send boats") for n in range(9)]
    pl.DataFrame(rows, ["user", "text"], orient="row").write_csv("posts.csv")
    said = command("mentions", "posts.csv", "--out", "found.csv", "--region", "kerala").output
    assert "5  Kochi, Kerala" in said and "5  Vembarakkode" in said and "Thazhuppanoor" not in said
    found = pl.read_csv("found.csv")
    assert found["name"].value_counts().sort("name").rows() == [("Kochi", 5), ("Thazhuppanoor", 9), ("Vembarakkode", 5)]
    assert "user_id" not in found and (tmp_path / "found.csv").stat().st_mode & 0o777 == 0o600
    assert sorted(file.name for file in tmp_path.iterdir()) == ["found.csv", "posts.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "posts.csv"], "one of the inputs"),
        (["--out", "found.csv", "--region", "Texs"], "Did you mean 'Texas'"),
        (["--out", "found.csv", "--set", "mentions.weights_file=posts.csv"], "does not hold weights"),
    ],
)
def test_a_refused_command_writes_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "posts.csv").write_text("text\nSmoke over Lisbon\n")
    with pytest.raises(PgentError, match=message):
        command("mentions", "posts.csv", *options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["text\nSmoke over Lisbon\n"]


def test_fitted_weights_follow_the_labels_and_hold_no_word(tmp_path):
    """These labels say that only a name after `near` is a place."""
    rng, towns = random.Random(0), ["Houston", "Dallas", "Lisbon", "Oslo", "Nairobi", "Lagos", "Madrid", "Toronto"]
    texts = [f"water near {rng.choice(towns)} says {rng.choice(towns)} @zq{n}" for n in range(3000)]
    ids, found = [str(n) for n in range(len(texts))], Geoparser().find(pl.Series(texts)).filter(start=11)
    pl.DataFrame({"post_id": ids, "text": texts}).write_parquet(tmp_path / "posts.parquet")
    found.select("start", "end", "lat", "lon", post_id="row", level="kind").write_parquet(tmp_path / "truth.parquet")
    command("train", "--mentions", tmp_path, "--made-up", 0, "--out", tmp_path / "weights.npz")
    fitted = Geoparser(weights_file=tmp_path / "weights.npz")
    assert sure(fitted, "water near Chicago says Boston", "name") == [("Chicago", "Chicago")]
    with np.load(tmp_path / "weights.npz") as file:
        words = {word for array in file.values() if array.dtype.kind == "U" for word in array}
    built_in = load_weights(None)
    assert words == {*built_in.recogniser.features, *built_in.resolver.features}


@pytest.fixture(scope="module")
def geocoder():
    rng = np.random.default_rng(0)
    names = ["Kaldis Coffee", "Hostal New York", "Wall Street Journal", "Governors Island"]
    names += ["".join(rng.choice(list("qxzjv"), 8)) for _ in range(3000)]
    lat, lon = rng.normal((41.39, 2.17), 0.02, (len(names), 2)).T
    return Geocoder().fit(places=pl.DataFrame({"name": names, "kind": "venue", "lat": lat, "lon": lon}))


@pytest.mark.parametrize(
    ("text", "is_here"),
    [
        ("I'm at Kaldis Coffee in Barcelona", True),
        ("I'm at Hostal New York", True),
        ("Just in from Houston, at last in Barcelona @ Kaldis Coffee", True),
        ("I'm at Kaldis Coffee in Miami Beach, FL", False),
        ("I'm at Kaldis Coffee (Atlantic City, New Jersey)", False),
        ("I'm at the dentist (New York, NY)", False),
        ("Storm nears the coast - The Wall Street Journal https://example.org", False),
        ("Storm prompts governors to act https://example.org", False),
    ],
)
def test_a_post_from_another_city_or_about_a_newspaper_gets_no_confident_geocode(geocoder, text, is_here):
    confidence = geocoder.predict(text)["confidence"].item()
    assert confidence > 0.5 if is_here else confidence < 0.3
    assert geocoder.explain(text)["probability"][0] == pytest.approx(confidence)
