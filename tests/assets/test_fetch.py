"""`pgent places fetch`, against a server on loopback that answers as Overpass's manual says that it does."""

import gzip
import json
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from pgent_assets.home import limits
from pgent_assets.home.opening import open_store
from pgent_assets.home.paths import Home
from pgent_assets.ingestion.gazetteer_files import fetch_places
from pgent_lib.core.errors import PgentError
from pgent_lib.places import overpass
from pgent_lib.places.gazetteer import read_places
from pgent_lib.places.overpass import PAUSE_S, TRIES, Overpass, query_for

ONE_TILE, TWO_TILES = (36.7, -1.4, 37.0, -1.2), (36.5, -1.4, 37.1, -1.2)
NOTICE = "Data from OpenStreetMap, under the ODbL."
EDGES = r"\((-?[\d.]+),(-?[\d.]+),(-?[\d.]+),(-?[\d.]+)\)"
WORLD = [
    {"type": "node", "id": 1, "lat": -1.35, "lon": 36.75, "tags": {"name": "West Cafe", "amenity": "cafe"}},
    {"type": "node", "id": 2, "lat": -1.25, "lon": 36.95, "tags": {"name": "East Inn", "tourism": "hotel"}},
    {"type": "node", "id": 3, "lat": -16.8, "lon": -179.9, "tags": {"name": "Date Line Bar", "amenity": "bar"}},
    {
        "type": "way",
        "id": 1,
        "geometry": [{"lat": -1.31, "lon": 36.72}, {"lat": -1.29, "lon": 36.98}],
        "tags": {"name": "Long Road", "highway": "primary"},
    },
]
NAMES = ["East Inn", "Long Road", "West Cafe"]


def reply(elements, **more):
    return json.dumps({"version": 0.6, "osm3s": {"copyright": NOTICE}, "elements": elements, **more}).encode()


TIMED_OUT = 200, reply(WORLD[:1], remark='runtime error: Query timed out in "query" at line 1 after 181 seconds.')
NO_MEMORY = 200, reply([], remark="runtime error: Query run out of memory using about 512 MB of RAM.")
ERROR_PAGE = 200, b"<html><p>Error: runtime error: open64: Dispatcher_Client::request_read_and_idx::timeout.</p></html>"


@pytest.fixture
def server(monkeypatch):
    """`script` holds the next replies as status, body and headers. None, or its end, is a true answer."""
    state = SimpleNamespace(script=[], requests=[], pauses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            state.requests.append(SimpleNamespace(path=self.path, form=form, headers=self.headers))
            south, west, north, east = map(float, re.search(EDGES, form["data"][0]).groups())
            found = [
                element
                for element in WORLD
                if any(
                    south <= n["lat"] <= north and west <= n["lon"] <= east for n in element.get("geometry", [element])
                )
            ]
            true_answer = 200, gzip.compress(reply(found)), ("Content-Encoding", "gzip")
            status, body, *headers = (state.script and state.script.pop(0)) or true_answer
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(overpass, "time", SimpleNamespace(sleep=state.pauses.append))
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{http.server_port}/api/interpreter"
        yield state
        http.shutdown()


@pytest.fixture
def fetch(server, tmp_path):
    def names(box=ONE_TILE):
        Overpass(tmp_path / "tiles", server.url).fetch(box, tmp_path / "out.zip")
        return sorted(read_places(tmp_path / "out.zip")["name"])

    return names


def test_the_command_sends_only_the_box_and_keeps_the_credit(pgent, query, server, tmp_path):
    printed = pgent("places", "fetch", "--city", "Nairobi", "--server", server.url, "--home", tmp_path)
    credit = "© OpenStreetMap contributors (ODbL)"
    assert "3 places in the city" in printed
    assert credit in printed
    places = query(tmp_path / "warehouse.duckdb", "SELECT name, source FROM places ORDER BY 1")
    assert places.rows() == [(name, credit) for name in NAMES]
    with zipfile.ZipFile(tmp_path / "openstreetmap.zip") as saved:
        assert all(NOTICE.encode() in saved.read(member) for member in saved.namelist())
        assert json.loads(saved.comment) == [36.2, -1.9, 37.4, -0.7]
    pgent("places", "add", tmp_path / "openstreetmap.zip", "--home", tmp_path / "other")
    for home, chooser in ((tmp_path, "user"), (tmp_path / "other", "archive")):
        clip = query(home / "warehouse.duckdb", "SELECT box, chosen_by FROM clips WHERE kind = 'download'")
        assert clip.rows() == [([36.2, -1.9, 37.4, -0.7], chooser)]

    queries = {re.sub(EDGES, "", request.form.pop("data")[0]) for request in server.requests}
    assert queries == {re.sub(EDGES, "", query_for((0, 0, 1, 1)))}
    for request in server.requests:
        assert (request.path, request.form) == ("/api/interpreter", {})
        assert request.headers["User-Agent"].startswith("P-GENT/")
        assert {"Cookie", "Referer", "From"}.isdisjoint(request.headers)
    assert len(server.requests) == 9
    assert server.pauses.count(PAUSE_S) == 8


def test_without_a_city_nothing_is_sent(server, tmp_path):
    remedies = {"--city NAME": {}, "Springfield, IL": {"city.name": "Springfield"}, "smaller": {"city.bbox": "0,0,9,9"}}
    with open_store(Home(tmp_path)) as store:
        for remedy, settings in remedies.items():
            limits.set_settings(store, settings)
            with pytest.raises(PgentError, match=remedy):
                fetch_places(store, server.url)
    assert not server.requests


def test_a_refusal_is_waited_out(fetch, server):
    server.script += [(429, b""), (504, b"", ("Retry-After", "200")), ERROR_PAGE]
    assert fetch() == NAMES
    assert [seconds for seconds in server.pauses if seconds] == [30, 200, 90]


def test_a_reply_that_breaks_off_is_asked_for_again(fetch, server):
    server.script += [(200, reply(WORLD)[:-50]), (200, b"not gzip", ("Content-Encoding", "gzip"))]
    assert fetch() == NAMES


@pytest.mark.parametrize("failure", [TIMED_OUT, NO_MEMORY, (200, reply(WORLD * 20))], ids=["time", "memory", "size"])
def test_a_tile_that_is_too_big_is_asked_for_in_parts_and_its_half_answer_dropped(fetch, server, monkeypatch, failure):
    monkeypatch.setattr(overpass, "MOST_REPLY_BYTES", 2000)
    server.script.append(failure)
    assert fetch() == NAMES
    assert len(server.requests) == 1 + 4


def test_it_gives_up_and_later_goes_on_where_it_stopped(fetch, server, tmp_path):
    server.script += [None, *[(429, b"")] * TRIES]
    with pytest.raises(PgentError, match=r"busy \(HTTP 429\).*goes on where it stopped"):
        fetch(TWO_TILES)
    assert not (tmp_path / "out.zip").exists()
    assert fetch(TWO_TILES) == NAMES
    assert len(server.requests) == 2 + TRIES


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ([(406, b"")], "refused the request with HTTP 406"),
        ([(200, b'{"hello": 1}')], "did not answer as Overpass does"),
        ([(200, reply([]))], "no names"),
        ([TIMED_OUT] * 3, "even on a small area"),
    ],
)
def test_what_another_try_cannot_mend_ends_at_once(fetch, server, script, cause):
    server.script += script
    with pytest.raises(PgentError, match=cause):
        fetch()
    assert len(server.requests) == len(script)


def test_it_stops_at_a_days_share(fetch, server, monkeypatch):
    monkeypatch.setattr(overpass, "MOST_DOWNLOAD_BYTES", 10)
    with pytest.raises(PgentError, match="a day's share"):
        fetch(TWO_TILES)
    assert len(server.requests) == 1


def test_a_box_across_the_antimeridian_is_asked_for_in_halves(fetch):
    assert fetch((179.8, -17, -179.8, -16.7)) == ["Date Line Bar"]


@pytest.mark.parametrize("tag", ["type=site", "type=multipolygon", "boundary=place", "boundary=national_park"])
def test_the_query_asks_for_each_kind_of_relation_that_is_a_place(tag):
    assert f"relation[name][{tag}](" in query_for(ONE_TILE)
