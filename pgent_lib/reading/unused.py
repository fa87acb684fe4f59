"""Columns that look like coordinates and were not used, so that no geotag is lost without a word."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from pgent_lib.reading.columns import POSITION, is_position_name
from pgent_lib.reading.sources import Source

_AXES = {"lat": r"lat|latitud\w*|breite\w*|northing", "lon": r"lon|lng|long|longitud\w*|l(?:ä|ae)nge\w*|easting"}
_POINT = r"coord\w*|latlo?ng?|lo?ng?lat|geom|geometry|wk[tb]|gps"
_NOT_THE_POSTS = r"user|author|profile|place|bounding|bbox|retweet\w*|quoted?\w*|entities|referenced"
_DEGREES = r"[-+]?(?:1[0-7]\d|\d\d?)[.,]\d{3,}"
_PAIR = re.compile(rf"(?i)(?:loc:|c|point ?)?[\[( ]*['\"]?{_DEGREES}['\"]?[,; |]+['\"]?{_DEGREES}['\"]?[\]) ]*")
_IN_OBJECT = re.compile(rf"\{{.{{0,60}}(?:coordinates|lat)\W{{1,6}}{_DEGREES}.{{0,80}}\}}")
_CITY_DEGREES = 2
_MOST_NAMED = 6


def note_unused(source: Source, sample: Mapping[str, Iterable[Any]], used: Mapping[str, str]) -> None:
    """`sample` has some cells of each column, and `used` the column of each field."""
    taken = {column for field, column in used.items() if field not in ("profile_location", "precision")}
    cells = {
        name: [str(cell).strip() for cell in column if cell is not None and str(cell).strip() not in ("", "NA", "nan")]
        for name, column in sample.items()
        if name not in taken and not is_position_name(name) and not _has_word(name, _NOT_THE_POSTS)
    }
    has_position = not POSITION.keys().isdisjoint(used)
    points = [name for name, column in cells.items() if _holds_points(name, column, has_position)]
    axes = [name for name, column in cells.items() if name not in points and _holds_an_axis(name, column, has_position)]
    if points:
        source.note(
            f"Not used: {_listed(points)} like coordinates. For exact geotags, use --set "
            "reading.point_column=NAME with reading.point_order=lat_lon or lon_lat."
        )
    if len(axes) > 1 or any(_has_word(name, "|".join(_AXES.values())) for name in axes):
        source.note(
            f"Not used: {_listed(axes)} like coordinates. For exact geotags, use --set reading.lat_column=NAME and "
            "reading.lon_column=NAME."
        )


def leaves(record: Any, path: str = "", depth: int = 3) -> Iterator[tuple[str, Any]]:
    """A JSON object's values by their dotted names."""
    if isinstance(record, dict) and depth:
        for key, value in record.items():
            yield from leaves(value, f"{path}.{key}" if path else key, depth - 1)
    else:
        yield path, record


def _holds_points(name: str, cells: list[str], has_position: bool) -> bool:
    if not cells:
        return _has_word(name, _POINT) and not has_position and not _has_word(name, "type|x|y")
    short = [cell for cell in cells if len(cell) < 200]
    is_binary = _has_word(name, _POINT) and any(re.match(r"(?i)0[01][0-9a-f]{40}|b'|SRID|POINT.*\d", c) for c in short)
    return is_binary or any(_PAIR.fullmatch(cell) or _IN_OBJECT.fullmatch(cell) for cell in short)


def _holds_an_axis(name: str, cells: list[str], has_position: bool) -> bool:
    has_decimals = any(re.search(r"\d[.,°]\d", cell) and len(cell) < 30 for cell in cells)
    if _has_word(name, "|".join(_AXES.values())) or name.lower() in ("x", "y"):
        return has_decimals or not (cells or has_position)
    degrees = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(_DEGREES, cell)]
    if not degrees or 2 * len(degrees) < len(cells):
        return False
    is_one_city = max(degrees) - min(degrees) < _CITY_DEGREES and max(map(abs, degrees)) > 1  # not a score
    return _has_word(name, f"{_POINT}|geo|x|y") or (is_one_city and not has_position)


@lru_cache(maxsize=4096)
def _has_word(name: str, words: str) -> bool:
    return any(re.fullmatch(words, word.lower()) for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", name))


def _listed(names: list[str]) -> str:
    return " and ".join(f"`{name[:60]}`" for name in names[:_MOST_NAMED]) + (" look" if len(names) > 1 else " looks")
