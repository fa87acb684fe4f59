"""A synthetic Melbourne for the demo and the tests: its posts, gazetteer and districts.

Every author, post and event is made up, and the map is a rough sketch. Only the place names are real.
"""

import datetime as dt
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import shapely
from shapely.affinity import rotate

from pgent_lib.core.geometry import Plane

ZONE = "Australia/Melbourne"
BOX = (144.75, -38.0, 145.2, -37.6)
START = dt.datetime(2017, 4, 10, tzinfo=ZoneInfo(ZONE))
POSTS_PER_AUTHOR_DAY = 0.9
POSTS_PER_ATTENDEE = 1.5

# Name, latitude, longitude, and what people talk about there.
VENUES = [
    ("Federation Square", -37.8180, 144.9691, "big screen,gallery,steps"),
    ("the MCG", -37.8200, 144.9834, "footy,members stand,scoreboard"),
    ("Queen Victoria Market", -37.8076, 144.9568, "doughnuts,deli hall,mangoes"),
    ("St Kilda Beach", -37.8676, 144.9740, "penguins,pier,kite surfers"),
    ("Melbourne Zoo", -37.7841, 144.9515, "giraffes,meerkats,butterfly house"),
    ("Southern Cross", -37.8184, 144.9525, "platform,regional train,skybus"),
    ("Lygon Street", -37.7990, 144.9672, "gelato,gnocchi,tiramisu"),
    ("the Botanic Gardens", -37.8304, 144.9796, "picnic,fern gully,swans"),
    ("Albert Park", -37.8467, 144.9700, "lake loop,sailing,driving range"),
    ("Chapel Street", -37.8480, 144.9937, "boutiques,vintage jacket,rooftop"),
    ("Brunswick Street", -37.7990, 144.9784, "records,street art,open mic"),
    ("Flemington", -37.7886, 144.9126, "horses,roses,grandstand"),
    ("Footscray Market", -37.8003, 144.9012, "pho,banh mi,injera"),
    ("Williamstown", -37.8620, 144.9050, "ferry,fish and chips,marina"),
    ("Chadstone", -37.8862, 145.0829, "sales,car park,food court"),
    ("Box Hill", -37.8190, 145.1215, "dumplings,bubble tea,hot pot"),
    ("Brighton Beach", -37.9181, 144.9862, "bathing boxes,low tide,dog walk"),
    ("the airport", -37.6690, 144.8410, "boarding,baggage,red eye"),
]
EVENTS = ["concert", "parade", "fireworks", "derby", "flood", "marathon", "blackout", "rally", "tennis", "fire"]
CHATTER = [
    *("coffee", "weather", "dinner", "homework", "the news", "a podcast", "the weekend", "a headache", "the cat"),
    *("emails", "a nap", "laundry", "breakfast", "a movie", "traffic", "rain", "the dog", "a deadline", "my phone"),
]
OPENINGS = ["so much", "here for", "all about", "and now", "too much", "back to", "nothing but", "still on"]
CREDIT = "A schematic map, made up for P-GENT's demo"
Feature = tuple[dict[str, str], shapely.Geometry]  # OpenStreetMap's tags, and a shapely geometry

# For each of VENUES: its tag, then its names.
_VENUES = """tourism=attraction Federation Square;Fed Square | leisure=stadium Melbourne Cricket Ground;MCG
| amenity=marketplace Queen Victoria Market;Vic Market | natural=beach St Kilda Beach | tourism=zoo Melbourne Zoo
| railway=station Southern Cross | place=square Lygon Street | leisure=park Royal Botanic Gardens;Botanic Gardens
| leisure=park Albert Park | place=square Chapel Street | place=square Brunswick Street
| leisure=track Flemington Racecourse;Flemington | amenity=marketplace Footscray Market
| amenity=ferry_terminal Williamstown Pier;Williamstown | shop=mall Chadstone | railway=station Box Hill
| natural=beach Brighton Beach | aeroway=aerodrome Melbourne Airport;the airport"""
# A point is thousandths of a degree east of 144 E and south of 37 S. The land is on the coast's left.
_COAST = """740,935 790,895 830,872 870,868 900,872 910,862 900,846 915,842 940,843 960,853 972,866 977,885 984,905
983,920 997,942 1010,968 1036,995 1060,988 1090,1010"""
_RIVERS = {
    "Yarra River": "1210,735 1150,740 1100,755 1060,778 1030,783 1008,800 1015,828 990,832 975,824 965,820 945,824 "
    "915,821 897,830 900,846",
    "Maribyrnong River": "820,690 845,735 870,765 895,768 900,790 912,800 908,822",
}
_MAIN_ROADS = {
    "Sydney Road": "960,802 960,760 966,720 955,640",
    "St Kilda Road": "967,818 972,832 982,856 992,872",
    "Nepean Highway": "992,872 1005,900 1035,935 1075,975 1100,1000",
    "Dandenong Road": "982,856 1035,870 1080,890 1130,918 1200,975",
    "Whitehorse Road": "955,806 1010,811 1060,810 1125,817 1200,815",
    "Eastern Freeway": "967,792 1005,795 1070,778 1130,797 1200,803",
    "Tullamarine Freeway": "938,820 936,770 925,735 890,720 850,675",
    "West Gate Freeway": "972,828 930,826 895,829 820,820 750,885",
    "Ballarat Road": "955,802 925,784 890,792 830,777 750,755",
    "Punt Road": "982,856 988,825 993,795 1000,770 1008,730 1070,670",
    "Ring Road": "815,820 810,760 865,715 930,690 1000,682 1095,692",
    "Springvale Road": "1168,760 1176,820 1163,890 1150,990",
    "Bell Street": "925,735 966,741 1008,746 1065,754",
}
_RAILS = ("952,818 901,801 833,788 750,720", "952,818 990,824 1060,827 1121,819 1200,817", "990,824 992,850 992,925")
_PARKS = {"Royal Park": "950,788", "Yarra Bend Park": "1012,792", "Fawkner Park": "982,842", "Wattle Park": "1105,839"}
_DISTRICTS = """City 963,814 | Carlton 966,798 | Fitzroy 982,799 | Richmond 995,820 | South Yarra 990,840
| Port Melbourne 935,834 | South Melbourne 962,840 | St Kilda 982,868 | Parkville 948,785 | Flemington 918,783
| Footscray 895,802 | Williamstown 890,855 | Brunswick 960,765 | Northcote 1000,770 | Kew 1035,805 | Hawthorn 1035,828
| Malvern 1035,860 | Caulfield 1025,885 | Brighton 998,912 | Chadstone 1090,886 | Box Hill 1122,820 | Preston 1005,738
| Heidelberg 1065,752 | Doncaster 1128,780 | Essendon 915,750 | Sunshine 833,785 | Altona 830,855 | Tullamarine 860,690
| Moorabbin 1050,942 | Glen Waverley 1160,880 | Craigieburn 945,635 | Eltham 1145,705"""
_BLOCK_DEGREES, _GRID_TURN_DEGREES, _PARK_DEGREES = 0.014, -8, 0.005


def make_city(days: int = 21, authors: int = 600, seed: int = 0, geotaggers: float = 0.5) -> pl.DataFrame:
    """Posts from homes, venues and events, and a bot. `true_lat` and `true_lon` are known for every post.

    `geotaggers` is the share of authors who ever geotag. In real archives it is a tenth or less.
    """
    rng = np.random.default_rng(seed)
    plane = Plane.around(BOX)
    venues = np.column_stack(plane.to_metres([v[1] for v in VENUES], [v[2] for v in VENUES]))
    posts = pl.concat(
        [_daily_life(days, authors, venues, rng), _events(days, authors, venues, rng), _bot(days, authors, venues)]
    ).sort("hour", "author")
    lat, lon = plane.to_degrees(posts["x"], posts["y"])
    # The last author is the bot, which geotags whenever anybody does.
    habit = np.append(np.where(rng.random(authors) < 1 - geotaggers, 0, rng.beta(3, 2, authors)), geotaggers > 0)
    tagged = pl.Series(rng.random(len(posts)) < habit[posts["author"]])
    return posts.with_columns(true_lat=lat.round(6), true_lon=lon.round(6)).select(
        post_id=(pl.int_range(pl.len()) + 1_000_000).cast(pl.String),
        user_id=pl.format("synthetic_{}", "author"),
        created_at=START.astimezone(dt.UTC) + pl.duration(seconds=(pl.col("hour") * 3600).cast(pl.Int64)),
        text="text",
        lat=pl.when(tagged).then("true_lat"),
        lon=pl.when(tagged).then("true_lon"),
        true_lat="true_lat",
        true_lon="true_lon",
    )


def _daily_life(days: int, authors: int, venues: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    size = int(days * authors * POSTS_PER_AUTHOR_DAY)
    activity = rng.lognormal(0, 0.8, authors)
    author = rng.choice(authors, size, p=activity / activity.sum())
    # Homes lie north and east of the bay.
    homes = venues[0] + np.abs(rng.normal(0, [7000, 6000], (authors, 2))) + [-2500, 0]
    homes[::3] = venues[0] + np.abs(rng.normal(0, [5000, 6000], homes[::3].shape)) * [1, -1] + [2500, 0]
    favourites = rng.zipf(1.4, (authors, 3)) % len(VENUES)
    venue = favourites[author, rng.integers(3, size=size)]
    out = rng.random(size) < 0.55
    place = np.where(out[:, None], venues[venue], homes[author]) + rng.normal(0, 45, (size, 2))
    topics = pl.Series([topic for v in VENUES for topic in v[3].split(",")])[3 * venue + rng.integers(3, size=size)]
    subject = topics.zip_with(pl.Series(out & (rng.random(size) < 0.6)), _pick(CHATTER, size, rng))
    text = _pick(OPENINGS, size, rng) + " " + subject + _at(venue, out & (rng.random(size) < 0.4))
    hour = 24 * rng.integers(days, size=size) + rng.triangular(6, 19, 24, size)
    return _as_posts(author, hour, text, place)


def _events(days: int, authors: int, venues: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
    count = 2 * days
    starts = 24 * (np.arange(count) // 2) + np.tile([11, 18.5], days) + rng.uniform(0, 1.5, count)
    hosts = rng.integers(len(VENUES) - 1, size=count)
    crowds = [rng.choice(authors, int(authors * rng.uniform(0.06, 0.14)), replace=False) for _ in range(count)]
    attendee, event = np.concatenate(crowds), np.repeat(np.arange(count), [len(crowd) for crowd in crowds])
    posted = rng.integers(len(attendee), size=int(len(attendee) * POSTS_PER_ATTENDEE))
    author, event, size = attendee[posted], event[posted], len(posted)
    kind = pl.Series(EVENTS)[rng.integers(len(EVENTS), size=count)][event]
    hashtag = (" #" + kind + pl.Series(event).cast(pl.String)).set(pl.Series(rng.random(size) < 0.5), "")
    text = _pick(OPENINGS, size, rng) + " the " + kind + _at(hosts[event], rng.random(size) < 0.3) + hashtag
    place = venues[hosts[event]] + rng.normal(0, 60, (size, 2))
    return _as_posts(author, starts[event] + rng.uniform(0, 1, size), text, place)


def _bot(days: int, author: int, venues: np.ndarray) -> pl.DataFrame:
    hour = np.arange(6, 24 * days, 0.5)
    template = "Weather station reading {}: temperature {} degrees, wind from the bay at {} knots, no rain so far"
    number = pl.int_range(len(hour))
    text = pl.select(pl.format(template, number, 9 + number % 48 // 4, 3 + number % 17)).to_series()
    return _as_posts(np.full(len(hour), author), hour, text, np.tile(venues[0] + [6000, 9000], (len(hour), 1)))


def _pick(phrases: list[str], size: int, rng: np.random.Generator) -> pl.Series:
    return pl.Series(phrases)[rng.integers(len(phrases), size=size)]


def _at(venue: np.ndarray, named: np.ndarray) -> pl.Series:
    return pl.Series(["", *(f" at {v[0]}" for v in VENUES)])[np.where(named, venue + 1, 0)]


def _as_posts(author: np.ndarray, hour: np.ndarray, text: pl.Series, place: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"author": author, "hour": hour, "text": text, "x": place[:, 0], "y": place[:, 1]})


def write_gazetteer(path: Path) -> Path:
    """GeoJSON with OpenStreetMap's tags, as `pgent places add` reads it."""
    return _write(path, [(tags | {"credit": CREDIT}, shape) for tags, shape in _features()])


def write_districts(path: Path) -> Path:
    """GeoJSON of polygons with a `name`, which together cover the land in `BOX`."""
    return _write(path, [({"name": name}, shape) for name, shape in _districts().items()])


def _features() -> Iterator[Feature]:
    land = _land()
    for entry, (_, lat, lon, _) in zip(_entries(_VENUES), VENUES, strict=True):
        tag, _, names = entry.partition(" ")
        key, _, value = tag.partition("=")
        shape = _square(lon, lat) if value == "park" else shapely.Point(lon, lat)
        yield {key: value, "name": names}, shape
    for name, point in _PARKS.items():
        yield {"leisure": "park", "name": name}, _square(*_points(point)[0])
    for name, outline in _districts().items():
        if name not in ("City", "Flemington", "Williamstown", "Chadstone", "Box Hill"):  # a word, or a venue's name
            yield {"place": "suburb", "name": name}, outline
    yield {"place": "city", "name": "Melbourne"}, shapely.Point(_points("963,814")[0])
    yield {"natural": "bay", "name": "Port Phillip Bay"}, shapely.Point(_points("900,940")[0])
    yield {"natural": "coastline"}, shapely.LineString(_points(_COAST))
    for name, course in _RIVERS.items():
        yield {"waterway": "river", "name": name}, shapely.LineString(_points(course))
    for name, course in _MAIN_ROADS.items():
        yield {"highway": "primary", "name": name}, shapely.LineString(_points(course))
    for course in _RAILS:
        yield {"railway": "rail"}, shapely.LineString(_points(course))
    lon, lat = _points("963,814")[0]
    for step in np.arange(-24, 25) * _BLOCK_DEGREES:
        for ends in ([(step, -1), (step, 1)], [(-1, 0.8 * step), (1, 0.8 * step)]):
            if street := rotate(shapely.LineString(np.add(ends, (lon, lat))), _GRID_TURN_DEGREES, (lon, lat)) & land:
                yield {"highway": "tertiary"}, street


def _districts() -> dict[str, shapely.Geometry]:
    names, points = zip(*(entry.rsplit(" ", 1) for entry in _entries(_DISTRICTS)), strict=True)
    middles = shapely.MultiPoint(_points(" ".join(points)))
    cells = shapely.voronoi_polygons(middles, extend_to=shapely.box(*BOX), ordered=True)
    return dict(zip(names, shapely.intersection(shapely.get_parts(cells), _land()), strict=True))


def _land() -> shapely.Geometry:
    coast = _points(_COAST)
    return shapely.box(*BOX) - shapely.Polygon([*coast, (coast[0, 0], coast[-1, 1])])


def _square(lon: float, lat: float) -> shapely.Geometry:
    return shapely.box(lon - _PARK_DEGREES, lat - 0.8 * _PARK_DEGREES, lon + _PARK_DEGREES, lat + 0.8 * _PARK_DEGREES)


def _entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split("|")]


def _points(text: str) -> np.ndarray:
    return np.array([point.split(",") for point in text.split()], float) * [0.001, -0.001] + [144, -37]


def _write(path: Path, features: list[Feature]) -> Path:
    rounded = partial(np.round, decimals=6)
    records = [
        {"type": "Feature", "properties": tags, "geometry": shapely.transform(shape, rounded).__geo_interface__}
        for tags, shape in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": records}))
    return path
