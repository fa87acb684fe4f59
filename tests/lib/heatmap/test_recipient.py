import json

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread

from pgent_lib.core.errors import PgentError
from pgent_lib.export import write_layers
from pgent_lib.figures import Wording, heatmaps
from pgent_lib.heatmap.recipient import draw_maps, to_frame, to_layers

pytestmark = pytest.mark.usefixtures("seeded_noise")


def warmth(lon, lat):
    return -5 + 40 * np.exp(-((lon - 0.25) ** 2 + (lat - 0.7) ** 2) / 0.03)


@pytest.fixture
def town(release):
    """People in the western half only, and a warm spot in its north."""
    lon, lat = np.random.default_rng(0).random((2, 15_000)) * [[0.5], [1]]
    return lambda **stated: release(lon, lat, warmth(lon, lat), **{"range": (-10, 40)} | stated)


def drawn(release, **options):
    return pl.concat(map(to_frame, draw_maps(*release, **{"threshold": 20, "grid": 50} | options)))


def written(axes):
    """The words on a map, but for its scale bar and degrees."""
    return {text.get_text() for text in axes.texts if not text.get_text().endswith(("m", "°"))}


def f1(cells):
    truth, flagged = warmth(cells["lon"], cells["lat"]) > 20, cells["verdict"] == "above"
    return 2 * (truth & flagged).sum() / (truth.sum() + flagged.sum())


def test_the_default_finds_the_spot_and_knows_its_own_error(town):
    cells = drawn(town(epsilon=0.3, periods=4))
    assert f1(cells) > 0.92
    assert (cells.filter(pl.col("lon") > 0.6)["verdict"] == "no_data").mean() > 0.995
    west = cells.filter(pl.col("lon") < 0.45)
    assert west["estimate"].null_count() == 0
    assert ((west["estimate"] - warmth(west["lon"], west["lat"])).abs() < 2 * west["standard_error"]).mean() > 0.9
    assert west["standard_error"].mean() < 2


def test_the_default_beats_the_tree_which_still_finds_the_spot(town):
    tree = town(method="tree")
    assert 0.5 < f1(drawn(tree, rule="one").filter(pl.col("lon") < 0.5)) < f1(drawn(town()))
    assert drawn(tree).equals(drawn(tree, rule="two"))


@pytest.mark.parametrize("kind", ["sensor", "crowd"])
def test_noise_alone_is_rarely_taken_for_people(release, kind):
    cells = drawn(release([], [], periods=200, kind=kind, cells=8), threshold=0.5, grid=8)
    assert (cells["verdict"] != "no_data").mean() < 0.001


@pytest.mark.parametrize(("kind", "rule"), [("crowd", None), ("topic", None), ("topic", "one")])
def test_beside_a_town_an_empty_cell_has_data_on_at_most_one_map_in_twenty(release, kind, rule):
    maps, cells = release([], [], periods=300, cells=4)
    noise = np.random.default_rng(0).laplace(0, 0.5**0.5, len(cells))
    maps = maps.with_columns(kind=pl.lit(kind))
    cells = cells.with_columns(people=(30 * (pl.col("west") < 0.5) + noise) * pl.col("people_se"))
    known = drawn((maps, cells), threshold=0.5, grid=4, rule=rule).filter(pl.col("verdict") != "no_data")
    assert len(known.filter(pl.col("lon") < 0.5)) == 300 * 8
    assert known.filter(pl.col("lon") > 0.5)["slot"].n_unique() <= 300 / 20


def test_one_small_group_gets_a_wide_error(release):
    cells = drawn(release([0.1] * 20, [0.1] * 20, 0.5, cells=2), threshold=0.5, grid=2)
    assert cells["verdict"].to_list()[1:] == ["no_data"] * 3
    assert cells["standard_error"][0] > 0.05


def test_a_coarse_cell_averages_over_people_and_keeps_a_lone_town(release):
    lon, value = np.repeat([0.05, 0.35], [9000, 1000]), np.repeat([1.0, 0], [9000, 1000])
    cells = drawn(release(lon, lon, value, cells=10), threshold=0.5, grid=2)
    assert cells["verdict"].to_list() == ["above", *["no_data"] * 3]
    assert cells["estimate"][0] == pytest.approx(0.9, abs=0.1)


def test_a_crowd_map_counts_people_in_the_recipient_s_cells(release):
    cells = drawn(release([0.9] * 400, [0.1] * 400, kind="crowd", cells=2), threshold=50, grid=4)
    above = cells.filter(verdict="above")
    assert above.select("lon", "lat").rows() == [(0.625, 0.125), (0.875, 0.125), (0.625, 0.375), (0.875, 0.375)]
    assert above["estimate"].to_list() == pytest.approx([100] * 4, abs=4)


def test_the_order_of_published_rows_does_not_matter(town):
    maps, cells = town(periods=2, bbox=(0, 0, 0.7, 1))
    assert drawn((maps, cells)).equals(drawn((maps.reverse(), cells.sample(fraction=1, shuffle=True, seed=0))))


def test_csv_and_geojson_hold_the_same_cells(town, tmp_path):
    drawings = list(draw_maps(*town(periods=2, name='=1+"x"'), threshold=20, grid=6))
    for name in ("map.csv", "map.GeoJSON"):
        write_layers(to_layers(drawings), tmp_path / name, "heatmap", "Public")
    rows = pl.read_csv(tmp_path / "map.csv", try_parse_dates=True)
    features = json.loads((tmp_path / "map.GeoJSON").read_text())["features"]
    assert (len(rows), rows["slot"].dtype, rows["name"][0]) == (72, pl.Datetime, '\'=1+"x"')
    for row, feature in zip(rows.iter_rows(named=True), features, strict=True):
        (ring,) = feature["geometry"]["coordinates"]
        assert ring[0] == ring[4]
        assert np.mean(ring[:4], axis=0) == pytest.approx([row["lon"], row["lat"]], abs=1e-6)
        assert [feature["properties"][name] for name in ("verdict", "estimate")] == [row["verdict"], row["estimate"]]


def test_pictures_put_the_spot_in_the_north_west_and_overflow_to_more_sheets(town, tmp_path, monkeypatch):
    monkeypatch.setattr(heatmaps, "MAPS_A_SHEET", 2)
    _, second = heatmaps.pages(list(draw_maps(*town(periods=3, name="$\\frac$"), threshold=20, grid=16)), Wording())
    second.save(tmp_path / "map.png")
    pixels = imread(tmp_path / "map.png")
    row, column = np.nonzero(pixels[..., 0] - pixels[..., 2] > 0.5)
    assert np.median(row) < 0.5 * pixels.shape[0]
    assert np.median(column) < 0.25 * pixels.shape[1]


@pytest.mark.parametrize("kind", ["sensor", "crowd"])
def test_an_empty_map_is_drawn_at_any_threshold(release, kind):
    (drawing,) = draw_maps(*release([], [], kind=kind, cells=1), threshold=-5, grid=1)
    assert written(next(heatmaps.pages([drawing], Wording())).figure.axes[0]) == {"no data"}


def test_a_crowd_s_picture_gives_a_block_s_whole_count_and_the_size_of_the_cells(release, no_noise):
    crowd = release([0.9] * 179, [0.1] * 179, kind="crowd", cells=4, bbox=(0.8, 0.05, 0.91, 0.16))
    (page,) = heatmaps.pages(list(draw_maps(*crowd, threshold=2, grid=24)), Wording())
    assert written(page.figure.axes[0]) == {"179"}
    assert "People who were in each ruled cell of 510 m × 510 m" in [text.get_text() for text in page.figure.texts]


def test_bad_requests_name_the_cause(town):
    with pytest.raises(PgentError, match="1024"):
        drawn(town(), grid=0)
