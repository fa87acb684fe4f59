"""Look among the columns that were not matched for any that seem to hold coordinates or authors."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from pgent_lib.reading.columns import POSITION, column_key
from pgent_lib.reading.sources import Source
from pgent_lib.settings import ReadingSettings

_AXES = {"lat": r"lat|latitud\w*|breite\w*|northing", "lon": r"lon|lng|long|longitud\w*|l(?:ä|ae)nge\w*|easting"}
_POINT = r"coord\w*|latlo?ng?|lo?ng?lat|geom|geometry|wk[tb]|gps"
_NOT_THE_POSTS = r"user|author|profile|place|bounding|bbox|retweet\w*|quoted?\w*|entities|referenced"
_DEGREES = r"[-+]?(?:1[0-7]\d|\d\d?)[.,]\d{3,}"
_PAIR = re.compile(rf"(?i)(?:loc:|c|point ?)?[\[( ]*['\"]?{_DEGREES}['\"]?[,; |]+['\"]?{_DEGREES}['\"]?[\]) ]*")
_IN_OBJECT = re.compile(rf"\{{.{{0,60}}(?:coordinates|lat)\W{{1,6}}{_DEGREES}.{{0,80}}\}}")
_CITY_DEGREES = 2
_MOST_NAMED = 6
_AUTHOR = (
    r"user|auth?or|^name$|(?:screen|nick|display|full|login)name|handle$|account|owner|sender|^from|by$|poster|creator"
    r"|tweeter|writer|person|profile|member|participant|contributor|respondent|^(?:uid|did|who|nick|login)$|channel"
    r"|auteur|utilisateur|usu[aá]rio|utente|nutzer|verfasser|gebruiker|kullan|pengguna|автор|пользоват|用户|作者|昵称|ユーザ"
)
_ABOUT_AN_AUTHOR = (
    r"count$|^num|follow|friends|location|description|bio$|zone|offset|lang|verified|created|image|avatar|mention|reply"
    r"|type$|role$|gender|age$|label"
)
_NAME = r"[\w.@:-]{4,60}"
_NO_NAME = r"[-\d.:T+Z]*[-.:][-\d.:T+Z]*"  # a time or a decimal
_NOT_OF_AUTHORS = "keyword|hashtag|tags|place|city|country|conversation|thread|parent|tweet|status|count|likes|views"
_MANY_NAMES = 20  # more than a column of classes has
_POSITION_KEYS = {column_key(name) for names in POSITION.values() for name in names.split()}


def note_unused(
    source: Source, sample: Mapping[str, Iterable[Any]], used: Mapping[str, str], settings: ReadingSettings
) -> None:
    """Add a note about columns that look like coordinates and were not used, and list those that look like authors.

    `sample` has some cells of each column, and `used` the column of each field.
    """
    source.columns |= used
    taken = {column for field, column in used.items() if field not in ("profile_location", "precision")}
    unused = {
        name: [str(cell).strip() for cell in column if cell is not None and str(cell).strip() not in ("", "NA", "nan")]
        for name, column in sample.items()
        if name not in taken and column_key(name) not in _POSITION_KEYS
    }
    if "has_no_author" in used:
        source.like_authors += [name for name, column in unused.items() if _holds_authors(name, column)]
    if any(settings.column_of(field) in taken for field in ("lat", "point")):
        return  # the user has chosen
    cells = {name: column for name, column in unused.items() if not _has_word(name, _NOT_THE_POSTS)}
    has_position = not POSITION.keys().isdisjoint(used)
    points = [name for name, column in cells.items() if _holds_points(name, column, has_position)]
    axes = [name for name, column in cells.items() if name not in points and _holds_an_axis(name, column, has_position)]
    if points:
        source.notes.add(
            f"Not used: {_listed(points)} like coordinates. For exact geotags, use --set "
            "reading.point_column=NAME with reading.point_order=lat_lon or lon_lat."
        )
    if len(axes) > 1 or any(_has_word(name, "|".join(_AXES.values())) for name in axes):
        source.notes.add(
            f"Not used: {_listed(axes)} like coordinates. For exact geotags, use --set reading.lat_column=NAME and "
            "reading.lon_column=NAME."
        )


def leaves(record: Any, path: str = "", depth: int = 3) -> Iterator[tuple[str, Any]]:
    """Yield a JSON object's values with their dotted names."""
    if isinstance(record, dict) and depth:
        for key, value in record.items():
            yield from leaves(value, f"{path}.{key}" if path else key, depth - 1)
    else:
        yield path, record


def _holds_authors(name: str, cells: list[str]) -> bool:
    """Whether a column is called like authors, or holds handles, or many names or long numbers of which some repeat."""
    key = column_key(name)
    if re.search(_ABOUT_AN_AUTHOR, key):
        return False
    if re.search(_AUTHOR, key):
        return True
    names = [cell for cell in cells if re.fullmatch(_NAME, cell) and not re.fullmatch(_NO_NAME, cell)]
    if re.search(_NOT_OF_AUTHORS, key) or len(names) <= 0.9 * len(cells):
        return False
    return all(name.startswith("@") for name in names) or _MANY_NAMES < len(set(names)) < len(names)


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
