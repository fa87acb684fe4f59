"""Each format is written here from the same few places, and must give them back."""

import gzip
import json
import random
import unicodedata
import zipfile
from collections import Counter

import geopandas as gpd
import osmium
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely

from pgent_lib.core.errors import PgentError
from pgent_lib.places.gazetteer import place_batches, read_places
from pgent_lib.places.kinds import kind_of_category, kind_of_tags
from pgent_lib.places.place_tables import guess_name_column
from pgent_lib.reading.files import find_gazetteers
from pgent_lib.settings import ReadingSettings, Settings

BOX = (2.0, 41.3, 2.3, 41.5)
POINTS = [("Cafè Ñandú", 41.41, 2.15), ("Pepe's, the bar", 41.38, 2.17), ("海の家", 41.39, 2.19)]
FAR = ("Far Inn", 40.42, -3.7)
OSM_CREDIT = "© OpenStreetMap contributors (ODbL)"

EXTRACT = """<?xml version="1.0" encoding="UTF-8"?>
<osm version="0.6">
<node id="1" lat="41.41" lon="2.15"><tag k="name" v="Cafè Nou"/><tag k="amenity" v="cafe"/>
  <tag k="name:zh-Hant" v="新咖啡"/><tag k="alt_name" v="El Nou;Nou"/><tag k="name:etymology" v="new"/></node>
<node id="2" lat="40.42" lon="-3.7"><tag k="name" v="Far Inn"/><tag k="tourism" v="hotel"/></node>
<node id="3" lat="41.40" lon="2.10"/><node id="4" lat="41.40" lon="2.12"/>
<node id="5" lat="41.42" lon="2.12"/><node id="6" lat="41.42" lon="2.10"/>
<node id="7" lat="41.40" lon="1.90"/><node id="8" lat="41.43" lon="2.2"><tag k="amenity" v="bench"/></node>
<way id="1"><nd ref="7"/><nd ref="3"/><tag k="name" v="Via Llarga"/><tag k="highway" v="primary"/></way>
<way id="2"><nd ref="3"/><nd ref="4"/><nd ref="5"/><tag k="natural" v="coastline"/></way>
<way id="3"><nd ref="5"/><nd ref="6"/><nd ref="3"/></way>
<way id="4"><nd ref="3"/><nd ref="4"/><nd ref="5"/><nd ref="3"/><tag k="natural" v="water"/></way>
<relation id="1"><member type="way" ref="2" role="outer"/><member type="way" ref="3" role="outer"/>
  <tag k="type" v="multipolygon"/><tag k="leisure" v="park"/><tag k="name" v="Parc Quadrat"/></relation>
<relation id="2"><member type="way" ref="1" role=""/>
  <tag k="type" v="route"/><tag k="route" v="bus"/><tag k="name" v="Line 7"/></relation>
</osm>"""


def table(rows=(*POINTS, FAR)):
    return pl.DataFrame(rows, ["name", "lat", "lon"], orient="row")


def layer(rows=(*POINTS, FAR)):
    names, lats, lons = zip(*rows, strict=True)
    return gpd.GeoDataFrame({"name": names}, geometry=shapely.points(lons, lats), crs=4326)


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def zipped_shapefile(path):
    layer().to_crs(23031).to_file(path.with_name("pois.shp"))
    parts = {f"export/{part.name}": part.read_bytes() for part in path.parent.glob("pois.*")}
    zipped(path, parts | {"__MACOSX/export/._pois.shp": "junk", "readme.txt": "hello"})


def geonames(separator="\t"):
    rows = [
        [7, name, name, "", lat, lon, "S", "HTL", "ES", *[""] * 5, 0, "", 9, "Europe/Madrid", "2020-01-01"]
        for name, lat, lon in (*POINTS, FAR)
    ]
    quoting = "never" if separator == "\t" else "necessary"
    return pl.DataFrame(rows, orient="row").write_csv(include_header=False, separator=separator, quote_style=quoting)


def stops():
    return table().select(pl.all().name.prefix("stop_")).with_row_index("stop_id").write_csv()


def overpass(elements, **more):
    return json.dumps({"version": 0.6, "osm3s": {"copyright": "ODbL"}, "elements": elements, **more})


def nodes():
    rows = enumerate((*POINTS, FAR))
    return [{"type": "node", "id": n, "lat": lat, "lon": lon, "tags": {"name": name}} for n, (name, lat, lon) in rows]


def overture(path):
    names = pa.struct({"primary": pa.string(), "common": pa.map_(pa.string(), pa.string())})
    rows = pa.table(
        {
            "names": pa.array([{"primary": name, "common": [("en", "Alias")]} for name in layer()["name"]], names),
            "categories": [{"primary": "boutique_hotel"}] * 4,
            "confidence": [0.9] * 4,
            "geometry": layer().geometry.to_wkb().tolist(),
        }
    )
    pq.write_table(rows, path)


def sequence(before=""):
    return "".join(f"{before}{json.dumps(feature)}\n" for feature in json.loads(layer().to_json())["features"])


def as_pbf(xml, path):
    with osmium.SimpleWriter(path) as writer:
        for item in osmium.FileProcessor(osmium.io.FileBuffer(xml.encode(), "osm")):
            writer.add(item)


def text(make, encoding="utf-8"):
    return lambda path: path.write_bytes(make().encode(encoding))


WRITERS = {
    "table.csv": text(lambda: table().write_csv()),
    "excel.csv": text(
        lambda: table().write_csv(separator=";", decimal_comma=True, line_terminator="\r\n"), "utf-8-sig"
    ),
    "titled.csv": text(lambda: "Places of the city\n\n" + table().rename(str.upper).write_csv()),
    "spanish.csv": text(lambda: table().rename({"name": "Nombre", "lat": "Latitud", "lon": "Longitud"}).write_csv()),
    "mac.csv": text(lambda: unicodedata.normalize("NFD", table().write_csv())),
    "wkt.csv": lambda path: layer().to_csv(path),
    "table.xlsx": lambda path: table().write_excel(path),
    "table.parquet": lambda path: table().write_parquet(path),
    "table.json": lambda path: table().write_json(path),
    "stops.txt": text(stops),
    "gtfs.zip": lambda path: zipped(path, {"routes.txt": "route_id,name\n1,Line\n", "stops.txt": stops()}),
    "ES.zip": lambda path: zipped(path, {"readme.txt": "Readme for GeoNames", "ES.txt": geonames()}),
    "ES.csv": text(lambda: geonames(";"), "utf-8-sig"),
    "overpass.json": text(lambda: overpass(nodes())),
    "overture.parquet": overture,
    "points.geojson": lambda path: layer().to_file(path),
    "points.json": text(lambda: layer().to_json()),
    "points.geojson.gz": lambda path: path.write_bytes(gzip.compress(layer().to_json().encode())),
    "points.geojsonseq": text(sequence),
    "records.geojsons": text(lambda: sequence("\x1e"), "utf-8-sig"),
    "points.geojsonl.gz": lambda path: path.write_bytes(gzip.compress(sequence().encode())),
    "points.ndjson": text(sequence),
    "utm.geojson": lambda path: layer().to_crs(25831).to_file(path),
    "mercator.gpkg": lambda path: layer().to_crs(3857).to_file(path),
    "geoarrow.parquet": lambda path: layer().to_crs(3035).to_parquet(path, geometry_encoding="geoarrow"),
    "points.kml": lambda path: layer().to_file(path, driver="KML"),
    "ed50.zip": zipped_shapefile,
}


@pytest.fixture
def write(tmp_path):
    def written(name, content=None):
        path = tmp_path / name
        if content is None:
            WRITERS[name](path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


def batch_of(path, box=BOX):
    places, scenery, lost, _ = zip(*place_batches(path, ReadingSettings(), box, None), strict=True)
    return pl.concat(places).sort("name"), pl.concat(scenery).sort("kind"), sum(lost, Counter()).total()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_places_clipped_to_the_city(write, name):
    path = write(name)
    assert read_places(path, BOX).select("name", pl.col("lat", "lon").round(5)).sort("name").rows() == sorted(POINTS)
    assert FAR[0] in read_places(path)["name"]


@pytest.mark.parametrize("name", ["city.osm.pbf", "CITY.OSM.PBF", "city.osm", "city.osm.gz", "unsorted.xml"])
def test_openstreetmap_keeps_other_names_lines_outlines_and_scenery(write, tmp_path, name):
    if name.lower().endswith("pbf"):
        as_pbf(EXTRACT, tmp_path / "made.osm.pbf")
        path = (tmp_path / "made.osm.pbf").rename(tmp_path / name)
    elif name == "unsorted.xml":  # as Overpass writes it after recursion
        first, last = EXTRACT.index("<node"), EXTRACT.index("<way")
        path = write(name, (EXTRACT[:first] + EXTRACT[last:]).replace("</osm>", EXTRACT[first:last] + "</osm>"))
    else:
        path = write(name, gzip.compress(EXTRACT.encode()) if name.endswith("gz") else EXTRACT)
    places, scenery, _ = batch_of(path)
    assert places.select("name", "kind", "other_names", "major").rows() == [
        ("Cafè Nou", "venue", ["El Nou", "Nou", "新咖啡"], False),
        ("Parc Quadrat", "park", None, False),
        ("Via Llarga", "street", None, True),
    ]
    point, park, street = shapely.from_wkb(places["shape"].to_numpy())
    assert point is None
    assert park.equals(shapely.box(2.10, 41.40, 2.12, 41.42))
    assert street.equals(shapely.LineString([(1.9, 41.4), (2.1, 41.4)]))
    assert scenery["kind"].to_list() == ["coast", "water"]
    assert shapely.get_dimensions(shapely.from_wkb(scenery["shape"].to_numpy())).tolist() == [1, 2]
    assert {*places["source"], *scenery["source"]} == {OSM_CREDIT}


def test_overpass_ways_have_a_place_however_they_were_asked_for(write):
    ends = [{"lat": 41.4, "lon": 2.1}, {"lat": 41.4, "lon": 2.2}]
    ways = [{"geometry": ends}, {"center": {"lat": 41.4, "lon": 2.15}}, {"nodes": [0, 1]}]
    elements = [
        {"type": "way", "id": n, "tags": {"name": f"Street {n}", "highway": "residential"}, **way}
        for n, way in enumerate(ways)
    ]
    elements += [{"type": "node", "id": n, **end} for n, end in enumerate(ends)]
    xml = """<osm><way id="1"><nd ref="1" lat="41.4" lon="2.1"/><nd ref="2" lat="41.4" lon="2.2"/>
        <tag k="name" v="Street 3"/><tag k="highway" v="residential"/></way></osm>"""
    places = pl.concat(map(read_places, (write("reply.json", overpass(elements)), write("reply.osm", xml))))
    assert places.select("name", "kind", "lat", pl.col("lon").round(6)).rows() == [
        (f"Street {n}", "street", 41.4, 2.15) for n in range(4)
    ]


@pytest.mark.parametrize(
    ("name", "kind", "other_names", "source"),
    [
        ("overture.parquet", "hotel", ["Alias"], "Overture Maps Foundation"),
        ("ES.zip", "hotel", None, "GeoNames (CC BY 4.0)"),
        ("gtfs.zip", "stop", None, "gtfs.zip"),
    ],
)
def test_each_source_gives_its_kind_and_credit(write, name, kind, other_names, source):
    assert read_places(write(name)).select("kind", "other_names", "source").row(0) == (kind, other_names, source)


def test_a_geonames_dump_that_was_given_a_header_is_still_one(write):
    header = "geonameid,name,alternatenames,latitude,longitude,feature class,feature code\n"
    places = read_places(write("ES.csv", f'{header}1,Sants,"Sans,Сантс",41.37,2.13,P,PPLX\n'))
    assert places.select("kind", "other_names").rows() == [("neighbourhood", ["Sans", "Сантс"])]


def test_a_station_stays_one_when_a_spreadsheet_adds_a_decimal(write):
    file = write("stops.txt", "stop_id,stop_name,stop_lat,stop_lon,location_type\n1,A,41,2,1.0\n2,B,41,2,0.0\n")
    assert read_places(file)["kind"].to_list() == ["station", "stop"]


def test_every_layer_counts_and_its_shapes_tell_its_kind(tmp_path):
    district, street = shapely.box(2.1, 41.4, 2.12, 41.42), shapely.LineString([(2.1, 41.4), (2.2, 41.4)])
    for column, name, shape in (("N_Barri", "el Quadrat", district), ("NOM", "Via Recta", street)):
        rows = gpd.GeoDataFrame({"code": ["01"], column: [name]}, geometry=[shape], crs=4326)
        rows.to_crs(25831).to_file(tmp_path / "city.gpkg", layer=column)
    places = read_places(tmp_path / "city.gpkg")
    assert places.select("name", "kind").rows() == [("el Quadrat", "neighbourhood"), ("Via Recta", "street")]
    assert shapely.equals_exact(shapely.from_wkb(places["shape"].to_numpy()), [district, street], 1e-7).all()


def test_a_box_across_the_antimeridian_keeps_both_sides(write, tmp_path):
    rows = [("East", -16.8, -179.95), ("Far", -16.8, 0.5), ("West", -16.8, 179.95)]
    layer(rows).to_file(tmp_path / "isle.gpkg")
    for path in (write("isle.csv", table(rows).write_csv()), tmp_path / "isle.gpkg"):
        assert read_places(path, (179.5, -17, -179.5, -16))["name"].to_list() == ["East", "West"]


def test_rows_without_a_position_are_counted(write):
    features = json.loads(layer(POINTS).to_json())
    features["features"][0]["geometry"] = None
    files = [
        write("table.csv", table(POINTS).write_csv().replace("41.41", "#N/A")),
        write("points.geojson", json.dumps(features)),
        write("ES.txt", geonames().replace("Pepe's", "Pepe\t")),
    ]
    assert [(len(places), unreadable) for places, _, unreadable in map(batch_of, files)] == [(2, 1)] * 3


def test_whatever_is_left_out_is_named(write, tmp_path):
    rows = [*POINTS, (None, 41.4, 2.1), ("Long " * 60, 41.4, 2.1), ("Lost", None, None)]
    with pytest.warns(UserWarning, match=r"over 255 characters \(1\); .*no name \(1\); .*readable position \(1\)"):
        assert len(read_places(write("table.csv", table(rows).write_csv()))) == 3
    layer().to_file(tmp_path / "city.gpkg", layer="inns")
    layer().rename(columns={"name": "was"}).to_file(tmp_path / "city.gpkg", layer="wells")
    with pytest.warns(UserWarning, match=r"the layer wells, which has no column of names \(4\)"):
        read_places(tmp_path / "city.gpkg")
    zipped(tmp_path / "both.zip", {"inns.geojson": layer().to_json(), "wells.csv": table().write_csv()})
    with pytest.warns(UserWarning, match=r"tables in the zip beside its GIS files \(1\)"):
        read_places(tmp_path / "both.zip")


@pytest.mark.filterwarnings("error")
def test_a_feed_gives_its_stops_whatever_else_it_holds(tmp_path):
    rows = ["a,Nord,41.39,2.18,1", "b,Nord Gate,41.39,2.18,2", "c,Moll,41.37,2.18,", "d,Front of train,41.39,2.18,4"]
    rows += [f"node{number},,,,3" for number in range(9)]
    stops_file = "\n".join(["stop_id,stop_name,stop_lat,stop_lon,location_type", *rows])
    zipped(tmp_path / "feed.zip", {"feed/stops.txt": stops_file, "feed/locations.geojson": layer().to_json()})
    places = read_places(tmp_path / "feed.zip")
    assert places["name", "kind"].rows() == [("Nord", "station"), ("Nord Gate", "stop"), ("Moll", "stop")]


@pytest.mark.parametrize("name", ["edges.gpkg", "edges.shp", "edges.geojson", "edges.csv"])
def test_each_name_of_a_merged_edge_is_a_street(write, tmp_path, name):
    edges = {
        "osmid": [7, [8, 9], [10, 11]],
        "name": ["[Old] Lane", ["Via d'Or", "Via\xa0Nova"], None],
        "highway": ["residential", ["primary", "residential"], ["path", "steps"]],
    }
    line = shapely.LineString([(2.1, 41.4), (2.2, 41.4)])
    frame = gpd.GeoDataFrame(edges, geometry=[line.centroid if name == "edges.csv" else line] * 3, crs=4326)
    if name == "edges.geojson":
        write(name, frame.to_json())
    elif name == "edges.csv":
        frame.head(2).to_csv(tmp_path / name)
    else:
        frame.fillna("").astype(dict.fromkeys(edges, str)).to_file(tmp_path / name)
    places = read_places(tmp_path / name)
    assert places["name"].to_list() == ["[Old] Lane", "Via d'Or", "Via Nova"]
    assert name == "edges.csv" or places["kind", "major"].rows() == [("street", False), *[("street", True)] * 2]


@pytest.mark.parametrize("name", ["cut.osm.pbf", "cut.osm"])
def test_relations_without_a_whole_outline_are_still_places(write, tmp_path, name):
    def relation(number, members, **tags):
        parts = [f'<member type="{kind}" ref="{ref}" role="{role}"/>' for kind, ref, role in members]
        parts += [f'<tag k="{key}" v="{value}"/>' for key, value in tags.items()]
        return f'<relation id="{number}">{"".join(parts)}</relation>'

    ring, lost = [("way", 2, "outer"), ("way", 3, "outer")], ("way", 77, "outer")
    border = {"type": "boundary", "boundary": "administrative"}
    relations = [
        relation(3, [ring[0], lost, ("way", 4, "inner")], name="Half Ward", admin_level=10, **border),
        relation(4, [ring[0], lost, ("node", 8, "label")], name="Labelled Town", admin_level=8, **border),
        relation(5, [ring[0], lost], name="Vast Land", admin_level=2, **border),
        relation(6, [lost], name="Gone Ward", admin_level=10, **border),
        relation(7, [("node", 3, ""), ("node", 5, "")], name="Twin Campus", type="site", amenity="college"),
        relation(8, ring, name="Wild Hills", type="boundary", boundary="national_park"),
        relation(9, ring, name="Old Quarter", type="boundary", boundary="place"),
        relation(10, ring, name="District 5", type="boundary", boundary="political"),
    ]
    xml = EXTRACT.replace("</osm>", "".join(relations) + "</osm>").replace('k="name" v="Far', 'k="name:es" v="Far')
    as_pbf(xml, tmp_path / name) if name.endswith("pbf") else write(name, xml)
    places, _, lost_rows = batch_of(tmp_path / name, None)
    found = {row[0]: row[1:] for row in places.select("name", "kind", pl.col("shape").is_not_null()).rows()}
    assert len(found) == len(places) == 9 and lost_rows == 2
    assert found.items() >= {
        ("Far Inn", ("hotel", False)),
        ("Half Ward", ("neighbourhood", False)),
        ("Labelled Town", ("town", False)),
        ("Twin Campus", ("school", False)),
        ("Wild Hills", ("park", True)),
        ("Old Quarter", ("neighbourhood", True)),
    }
    assert places.filter(name="Labelled Town")["lat", "lon"].row(0) == (41.43, 2.2)
    lat, lon = places.filter(name="Half Ward")["lat", "lon"].row(0)
    assert shapely.box(2.10, 41.40, 2.12, 41.42).contains(shapely.Point(lon, lat))


def test_overtures_newer_schema_is_read_from_a_sequence(write):
    def line(name, category):
        names = {"primary": name, "common": [["en", f"The {name}"]], "rules": None}
        taxonomy = {"primary": category, "hierarchy": ["top", category]}
        properties = {"names": names, "taxonomy": taxonomy, "sources": [{"dataset": "x" * 9000}], "confidence": 0.8}
        point = {"type": "Point", "coordinates": [2.1, 41.4]}
        return json.dumps({"id": name, "type": "Feature", "geometry": point, "properties": properties})

    places = read_places(write("places.geojsonseq", f"{line('Hall', 'town_hall')}\n{line('Inn', 'motel')}\n"))
    assert places["name", "kind", "other_names"].rows() == [
        ("Hall", "venue", ["The Hall"]),
        ("Inn", "hotel", ["The Inn"]),
    ]


def pairs(rows, lat_first):
    cells = [(name, f"{lat}, {lon}" if lat_first else f"{lon}, {lat}") for name, lat, lon in rows]
    return pl.DataFrame(cells, ["name", "coordinates"], orient="row").write_csv()


@pytest.mark.parametrize("lat_first", [True, False])
@pytest.mark.parametrize(
    ("rows", "city"),
    [
        (POINTS, {"bbox": BOX}),
        (POINTS, {"name": "Barcelona"}),
        (POINTS, {"timezone": "Europe/Madrid"}),
        ([*POINTS, ("Port de Badalona", 41.43, 2.24)], {}),
        ([("Corner Shop", 2.81, 40.93), ("El Wak Market", 2.8, 40.92)], {}),
        ([("Corner Shop", 51.5, -0.12)], {}),  # the other order is in the Indian Ocean
        ([("Corner Shop", -37.8, 145.0)], {}),
    ],
)
def test_the_city_the_names_or_the_globe_tell_the_order_of_a_pair(write, rows, city, lat_first):
    places = read_places(write("pairs.csv", pairs(rows, lat_first)), city.get("bbox"), None, Settings(city=city))
    assert places["name", "lat", "lon"].rows() == rows


@pytest.mark.parametrize("lat_first", [True, False])
def test_an_order_that_nothing_tells_is_the_users_to_state(write, lat_first):
    path = write("pairs.csv", pairs([*POINTS * 9, ("Typo", 141.4, 2.1)], lat_first))
    with pytest.raises(PgentError, match=r"which is the latitude.*reading\.point_order"):
        read_places(path)
    settings = Settings(reading={"point_order": "lat_lon" if lat_first else "lon_lat"})
    with pytest.warns(UserWarning, match="no readable position"):
        assert read_places(path, settings=settings)["name", "lat", "lon"].rows() == POINTS * 9


def test_swapped_columns_are_refused_when_the_names_or_the_box_show_it(write):
    swapped = [(name, lon, lat) for name, lat, lon in (*POINTS, ("Zoo de Barcelona", 41.39, 2.19))]
    for path in (write("a.csv", table(swapped).write_csv()), write("a.geojson", layer(swapped).to_json())):
        with pytest.raises(PgentError, match="look swapped"):
            read_places(path)
    near_the_diagonal = table([("A", 31.24, 30.04), ("B", 31.3, 30.1), ("C", 30.6, 30.7)]).write_csv()
    with pytest.raises(PgentError, match="look swapped"):
        read_places(write("cairo.csv", near_the_diagonal), (30.6, 29.5, 31.9, 30.7))


def test_an_unusual_column_of_names_is_listed_and_can_be_chosen(write):
    for path in (
        write("odd.geojson", layer().rename(columns={"name": "was"}).to_json()),
        write("odd.csv", table().rename({"name": "was"}).write_csv()),
    ):
        with pytest.raises(PgentError, match="--name-column"):
            read_places(path)
        assert len(read_places(path, name_column="was")) == 4


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("far.csv", lambda: table([FAR]).write_csv(), r"none of its names lies in the city \(Barcelona.* near Madrid"),
        ("swapped.csv", lambda: table([(n, lon, lat) for n, lat, lon in POINTS]).write_csv(), "look swapped"),
        ("nameless.geojson", lambda: layer()[["geometry"]].to_json(), "has no names"),
        ("metres.geojson", lambda: layer().to_crs(25831).set_crs(4326, allow_override=True).to_json(), "projection"),
        ("cp1252.geojson", lambda: layer(POINTS[:1]).to_json(ensure_ascii=False).encode("cp1252"), "not UTF-8"),
        ("partial.json", lambda: overpass(nodes(), remark="runtime error: Query timed out"), "gave up before its end"),
        ("cut.json", lambda: overpass(nodes())[:-40], "cut off"),
        ("cut.geojsonseq", lambda: sequence()[:-40], "cut off"),
        ("torn.jsonl", lambda: sequence().replace('"Pepe', "\n"), "damaged"),
        ("cut.osm", lambda: EXTRACT[:-40], "cut off"),
        ("page.osm.pbf", lambda: "<html>Not found</html>", "damaged"),
        ("page.gpkg", lambda: "<html>Not found</html>", "not what its name says"),
        ("lfs.osm.pbf", lambda: "version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("empty.csv", lambda: "", "empty"),
    ],
)
def test_a_file_that_gives_no_places_says_why(write, name, content, cause):
    with pytest.raises(PgentError, match=f"{name}.*{cause}"):
        read_places(write(name, content()), BOX)


def test_a_folder_gives_a_feeds_stops_and_each_shapefile_once(write, tmp_path):
    layer().to_file(tmp_path / "pois.shp")
    assert find_gazetteers([tmp_path, tmp_path / "pois.*"]) == [tmp_path / "pois.shp"]
    write("routes.txt", "route_id\n")
    stops_file = write("stops.txt")
    assert find_gazetteers([tmp_path]) == [stops_file]


@pytest.mark.parametrize(
    ("kind", "categories"),
    [
        ("venue", "hotel_bar/gas_station/Car park/water_park/beer_garden/country_club/driving_school"),
        (None, "x/town_hall/country_dance_hall/water_delivery/bottled water/real_estate/road_contractor/bus_tours"),
        (None, "hospital_equipment/fire_station/truck_stop/residential/estate_planning_law/beach_equipment_rentals"),
        ("stop", "Bus Stops/tram_stop/stop"),
        ("station", "light_rail_and_subway_stations/Metro"),
        ("worship", "Churches/place_of_worship/Church of Christ"),
        ("school", "School (primary)/Education > Nursery/college_university"),
        ("building", "water_tower/post_office"),
        ("park", "state_park/botanical_garden"),
        ("town", "City/national_capital"),
    ],
)
def test_a_category_is_a_kind_of_what_it_ends_in(kind, categories):
    assert {category: kind_of_category(category) for category in categories.split("/")} == dict.fromkeys(
        categories.split("/"), kind
    )


@pytest.mark.parametrize(("level", "kind"), [("4", "region"), ("8", "town"), ("10", "neighbourhood")])
def test_a_boundary_is_as_large_as_its_level(level, kind):
    assert kind_of_tags({"boundary": "administrative", "admin_level": level}) == kind


def damaged(content, rng):
    """One of the ways in which files get mangled."""
    start = rng.randrange(len(content))
    stop = start + rng.randrange(1, 30)
    noise = rng.choice([b"", b"\0", b"\xff", b'"', b"\t", b"\n", b"null", b"[]", b"{}", b"-1e999", b"9" * 30])
    return rng.choice([content[:start], content[:start] + noise + content[stop:], content[:stop] + content[start:]])


def with_odd_value(value, rng):
    """Still JSON, but with one value of the wrong kind."""
    if not (value and isinstance(value, list | dict)) or rng.random() < 0.1:
        return rng.choice([None, [], {}, "", "x", -1, 1e308, 10**30, True, [[]], [None], {"lat": 1}])
    copy, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = with_odd_value(value[key], rng)
    return copy


def ends_in_rows_or_a_message(path):
    try:
        places = read_places(path, BOX)
    except PgentError as refusal:
        return path.name in str(refusal)
    return all(name and abs(lat) <= 90 and abs(lon) <= 180 for name, lat, lon in places["name", "lat", "lon"].rows())


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("name", ["table.csv", "ES.txt", "overpass.json", "city.osm", "points.geojson", "gtfs.zip"])
def test_damaged_files_end_in_rows_or_a_message(write, name, rounds=40):
    rng, content = random.Random(name), write(name, {"ES.txt": geonames(), "city.osm": EXTRACT}.get(name)).read_bytes()
    for _ in range(rounds):
        assert ends_in_rows_or_a_message(write(name, variant := damaged(content, rng))), variant


RING = [{"lat": lat, "lon": lon} for lat, lon in ((41.4, 2.1), (41.4, 2.2), (41.5, 2.2), (41.4, 2.1))]
PROPERTIES = {
    "own": {"name": "Park", "kind": "park", "alt_names": ["Green"], "name:en": "Park", "source": "us"},
    "tags": {"@id": "way/1", "name": "Park", "leisure": "park", "credit": "us"},
    "overture": {"names": {"primary": "Park", "common": {"en": "A"}, "rules": [{"value": "B"}]}, "subtype": "park"},
}


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("kind", ["overpass", *PROPERTIES])
def test_values_of_the_wrong_kind_end_in_rows_or_a_message(write, kind, rounds=60):
    rng, tags = random.Random(kind), {"name": "Park", "leisure": "park", "type": "multipolygon"}
    way = {"type": "way", "id": 1, "geometry": RING, "tags": tags}
    relation = {"type": "relation", "id": 1, "members": [{"type": "way", "ref": 1}], "tags": tags}
    outline = shapely.box(*BOX).__geo_interface__
    for _ in range(rounds):
        if kind == "overpass":
            content = overpass(with_odd_value([nodes()[0], way, relation], rng))
        else:
            feature = {"type": "Feature", "properties": with_odd_value(PROPERTIES[kind], rng), "geometry": outline}
            content = json.dumps({"type": "FeatureCollection", "features": [feature]})
        assert ends_in_rows_or_a_message(write("odd.json", content)), content


@pytest.mark.parametrize(
    ("columns", "in_a_gazetteer", "of_areas"),
    [
        ({"id": "1 2 3", "N_Barri": "Sants Raval Clot"}, "N_Barri", "N_Barri"),
        ({"id": "1 2 3", "street_name": "Main Main Main"}, "street_name", "id"),
        ({"n_people": "10 20 30", "ward": "Karen Karura Pipeline"}, None, "ward"),
        ({"ward": "Karen Karura Pipeline", "mayor": "Ann Bea Cyd"}, None, None),
    ],
)
def test_a_gazetteers_names_may_repeat_and_those_of_areas_may_be_codes(columns, in_a_gazetteer, of_areas):
    texts = {name: pl.Series(cells.split()) for name, cells in columns.items()}
    assert (guess_name_column(texts), guess_name_column(texts, of_areas=True)) == (in_a_gazetteer, of_areas)


@pytest.mark.parametrize("start", ["", "\x1e"])
@pytest.mark.parametrize(
    "name", ["a.geojson", "a.json", "a.geojsonl", "a.geojson.gz", "a.geojsonseq.zip", "a.geojson.zip"]
)
def test_a_damaged_line_of_a_sequence_is_never_skipped(tmp_path, name, start):
    def read(features):
        content = "".join(f"{start}{feature}\r\n" for feature in features).encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        if name.endswith(".zip"):
            zipped(tmp_path / name, {name.removesuffix(".zip"): content})
        return read_places(tmp_path / name)["name", "lat", "lon"].rows()

    features = [json.dumps(feature) for feature in layer(POINTS).iterfeatures()]
    assert read(features) == POINTS
    for at, feature in enumerate(features):
        for damaged in (feature[:-20], feature[20:]):
            with pytest.raises(PgentError, match="damaged"):
                read([*features[:at], damaged, *features[at + 1 :]])


def test_the_posts_encoding_reaches_no_gazetteer(tmp_path):
    for encoding in ("utf-8", "gb18030"):
        (tmp_path / encoding).write_bytes(table(POINTS).write_csv().encode(encoding))
    settings = Settings(reading={"encoding": "cp1252"})
    assert read_places(tmp_path / "utf-8", settings=settings)["name", "lat", "lon"].rows() == POINTS
    with pytest.raises(PgentError, match="places add FILE --encoding NAME"):
        read_places(tmp_path / "gb18030", settings=settings)
    assert read_places(tmp_path / "gb18030", encoding="gb18030")["name", "lat", "lon"].rows() == POINTS


def test_places_in_china_are_converted_by_their_own_datum_or_get_a_note(write, recwarn):
    true, shifted = (39.915, 116.404), (39.91640428, 116.41024450)
    street = gpd.GeoDataFrame(
        {"name": ["Lane"]}, geometry=[shapely.LineString([shifted[::-1], (116.42, 39.92)])], crs=4326
    )
    pois, lines = write("a.csv", table([("Gate", *shifted)]).write_csv()), write("a.geojson", street.to_json())
    assert read_places(pois, datum="gcj02")["lat", "lon"].row(0) == pytest.approx(true, abs=1e-7)
    line = shapely.from_wkb(read_places(lines, datum="gcj02")["shape"][0])
    assert line.coords[0] == pytest.approx(true[::-1], abs=1e-6)
    osm = write(
        "osm.json", overpass([{"type": "node", "id": 1, "lat": true[0], "lon": true[1], "tags": {"name": "Gate"}}])
    )
    assert [read_places(osm, datum=datum)["lat", "lon"].row(0) for datum in (None, "gcj02")] == [true, true]
    assert not recwarn
    for path in (pois, lines):
        with pytest.warns(UserWarning, match="mainland China.*--datum"):
            places = read_places(path, settings=Settings(reading={"datum": "gcj02"}))
        assert places.equals(read_places(path, datum="wgs84"))
