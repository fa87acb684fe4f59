"""Download a box's names from OpenStreetMap, through Overpass. This is the only code that uses the network.

The public servers' rules: name the program, send one request at a time, wait 30 s after a refusal, and take less
than 1 GB a day (https://dev.overpass-api.de/overpass-doc/en/preface/commons.html).
"""

import gzip
import json
import math
import os
import time
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from importlib import metadata
from itertools import pairwise, product
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from pgent_lib.core.boxes import Edges, halves, spelled
from pgent_lib.core.errors import PgentError
from pgent_lib.places.osm import SCENERY, failure_in

PUBLIC_SERVER = "https://overpass-api.de/api/interpreter"
QUERY_TIMEOUT_S = 180  # the server's default. One that asks for more is admitted less readily
REPLY_TIMEOUT_S = QUERY_TIMEOUT_S + 60  # a request also queues
PAUSE_S, BUSY_PAUSE_S, LONGEST_PAUSE_S = 1, 30, 600
TRIES = 4
TILE_DEGREES, SMALLEST_TILE_DEGREES, MOST_TILES = 0.4, 0.04, 64
MOST_REPLY_BYTES = 100_000_000  # parsing one takes several times as much memory
MOST_DOWNLOAD_BYTES = 900_000_000
_BUSY = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
_INSTEAD = "Or download an OpenStreetMap extract, and add it with `pgent places add FILE`."
_WANTED = (
    "node[name]",
    "way[name]",
    *(f"relation[name][type={kind}]" for kind in ("multipolygon", "site", "building")),
    *(f"relation[name][boundary={kind}]" for kind in ("place", "national_park", "protected_area")),
    'relation[name][boundary=administrative][admin_level~"^([7-9]|1[01])$"]',
    "relation[natural=water]",
    *(f'way[{key}~"^({"|".join(values)})$"]' for key, values, _ in SCENERY),
)


class _TooBigError(Exception):
    """The tile holds more than one request can bring."""


class _BusyError(Exception):
    """The same request may succeed later."""

    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.seconds = int(retry_after) if retry_after.isdecimal() else 0


@dataclass
class Overpass:
    """One download. Finished tiles are kept in `folder`, so that another try does not ask for them again."""

    folder: Path
    server: str | None = None
    tell: Callable[[str], None] = print
    on_progress: Callable[[int, int], None] = lambda done, total: None
    _downloaded_bytes: int = 0

    def fetch(self, box: Edges, out: Path) -> None:
        """Write a zip of the tiles' replies, each with its credit, and with every object once."""
        tiles = [tile for half in halves(box) for tile in _tiles(half, TILE_DEGREES)]
        if len(tiles) > MOST_TILES:
            raise PgentError(
                f"The box {spelled(box)} is more than a city, and too much to ask of Overpass. Give a smaller --bbox. "
                f"{_INSTEAD}"
            )
        self.folder.mkdir(exist_ok=True)
        files: list[Path] = []
        for done, tile in enumerate(tiles):
            self.on_progress(done, len(tiles))
            files += self._replies(tile)
        self.on_progress(len(tiles), len(tiles))
        _join(files, out, box)

    @property
    def url(self) -> str:
        url = self.server or os.environ.get("PGENT_OVERPASS_URL") or PUBLIC_SERVER
        if not url.startswith(("http://", "https://")):
            raise PgentError(f"{url!r} is not the address of an Overpass server, such as {PUBLIC_SERVER}.")
        return url

    def _replies(self, tile: Edges) -> Iterator[Path]:
        """Yield the file of a tile's reply or, if the tile is too big, those of its parts."""
        saved, too_big = (self.folder / f"{spelled(tile)}.{suffix}" for suffix in ("gz", "split"))
        side = max(tile[2] - tile[0], tile[3] - tile[1])
        if not (saved.exists() or too_big.exists()):
            try:
                draft = self.folder / "draft"
                draft.write_bytes(gzip.compress(self._request_with_retries(tile), compresslevel=1))
                draft.replace(saved)
            except _TooBigError as cause:
                if side / 2 < SMALLEST_TILE_DEGREES:
                    raise PgentError(
                        f"Overpass gave up even on a small area ({cause}). Try later. {_INSTEAD}"
                    ) from None
                too_big.touch()
        if saved.exists():
            yield saved
        else:
            for part in _tiles(tile, side / 2):
                yield from self._replies(part)

    def _request_with_retries(self, tile: Edges) -> bytes:
        time.sleep(PAUSE_S if self._downloaded_bytes else 0)
        tries = 0
        while True:
            try:
                return _checked(self._request(tile))
            except _BusyError as busy:
                tries += 1
                seconds = max(BUSY_PAUSE_S * tries, busy.seconds)
                if tries == TRIES or seconds > LONGEST_PAUSE_S:
                    raise PgentError(
                        f"Overpass is busy ({busy}). Run the command again later: it goes on where it stopped. "
                        f"{_INSTEAD}"
                    ) from None
                self.tell(f"Overpass is busy ({busy}). Asking again in {seconds} s.")
                time.sleep(seconds)

    def _request(self, tile: Edges) -> bytes:
        if self._downloaded_bytes > MOST_DOWNLOAD_BYTES:
            raise PgentError(
                "This has used a day's share of Overpass. Run the command again tomorrow: it goes on where it "
                f"stopped. {_INSTEAD}"
            )
        agent = f"P-GENT/{metadata.version('pgent')} (pgent places fetch)"
        headers, url = {"User-Agent": agent, "Accept-Encoding": "gzip"}, self.url
        try:
            request = urllib.request.Request(url, urlencode({"data": query_for(tile)}).encode(), headers)
            with urllib.request.urlopen(request, timeout=REPLY_TIMEOUT_S) as reply:
                body = reply.read(MOST_REPLY_BYTES + 1)
                self._downloaded_bytes += len(body)
                if reply.headers["Content-Encoding"] == "gzip":
                    body = zlib.decompressobj(wbits=31).decompress(body, MOST_REPLY_BYTES + 1)
                return body
        except urllib.error.HTTPError as refusal:
            if refusal.code in _BUSY:
                raise _BusyError(f"HTTP {refusal.code}", refusal.headers.get("Retry-After", "")) from None
            raise PgentError(
                f"{urlsplit(url).hostname} refused the request with HTTP {refusal.code}. Check the server's address, "
                f"or name another with --server. {_INSTEAD}"
            ) from None
        except (urllib.error.URLError, ValueError) as failure:
            raise PgentError(
                f"Cannot reach {url} ({getattr(failure, 'reason', failure)}). Check the network. {_INSTEAD}"
            ) from None
        except (OSError, HTTPException, zlib.error):
            raise _BusyError("its reply broke off") from None


def query_for(tile: Edges) -> str:
    """The query in Overpass QL. The box is all that it says about the user."""
    west, south, east, north = tile
    statements = "".join(f"{wanted}({south:.6f},{west:.6f},{north:.6f},{east:.6f});" for wanted in _WANTED)
    return f"[out:json][timeout:{QUERY_TIMEOUT_S}];({statements});out geom qt;"


def _checked(body: bytes) -> bytes:
    """Raise the failure in a reply. Overpass reports most with the status 200, in a remark or as a page of HTML."""
    if len(body) > MOST_REPLY_BYTES:
        raise _TooBigError("the reply is too large")
    try:
        reply = json.loads(body)
    except ValueError:
        raise _BusyError("it sent an error page, or its reply broke off") from None
    if not (isinstance(reply, dict) and isinstance(reply.get("elements"), list)):
        raise PgentError(f"The server did not answer as Overpass does. Check --server, such as {PUBLIC_SERVER}.")
    if failure := failure_in(reply):
        raise (_TooBigError if "timed out" in failure or "out of memory" in failure else _BusyError)(failure)
    return body


def fetched_box(file: Path) -> Edges | None:
    """The box that a download was made for, which is its zip's comment. None for any other file."""
    with suppress(OSError, zipfile.BadZipFile, ValueError, TypeError), zipfile.ZipFile(file) as archive:
        west, south, east, north = map(float, json.loads(archive.comment))
        return west, south, east, north
    return None


def _tiles(box: Edges, most_degrees: float) -> list[Edges]:
    def cuts(low: float, high: float) -> Iterator[tuple[float, float]]:
        count = max(math.ceil(round((high - low) / most_degrees, 3)), 1)
        return pairwise(round(low + (high - low) * step / count, 6) for step in range(count + 1))

    rows, columns = cuts(box[1], box[3]), cuts(box[0], box[2])
    return [(west, south, east, north) for (south, north), (west, east) in product(rows, columns)]


def _join(files: list[Path], out: Path, box: Edges) -> None:
    """Write the replies to one zip, with each object once. A street across a tile's edge comes with both tiles."""
    seen: set[str] = set()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        archive.comment = json.dumps(box).encode()
        for number, file in enumerate(files):
            reply = json.loads(gzip.decompress(file.read_bytes()))
            elements = {f"{element['type']}{element['id']}": element for element in reply["elements"]}
            reply["elements"] = [element for key, element in elements.items() if key not in seen]
            seen.update(elements)
            archive.writestr(f"tile_{number:04}.json", json.dumps(reply, separators=(",", ":")))
    if not seen:
        raise PgentError("OpenStreetMap has no names in the city's box. Check --city or --bbox.")
