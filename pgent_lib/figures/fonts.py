"""Installed fonts that together can draw a text in any script."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.ft2font import FT2Font

from pgent_lib.core.errors import PgentError

BASE = "DejaVu Sans"  # it comes with Matplotlib
_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "FULLWIDTH", "HALFWIDTH", "IDEOGRAPHIC")


def families_for(texts: Iterable[str]) -> list[str]:
    families, missing = _cover("".join(texts))
    if missing:
        sample = "".join(sorted(missing)[:5])
        raise PgentError(f"No installed font can draw {sample!r}. Install {_font_for(sample[0])}, and try again.")
    return families


def can_draw(text: str) -> bool:
    return not _cover(text)[1]


def _cover(text: str) -> tuple[list[str], set[str]]:
    """The families to fall back on, in order, and the characters that none has."""
    families, missing = [], {character for character in text if _is_visible(character)}
    for family in _candidates():
        if found := missing & _characters(family):
            families.append(family)
            missing -= found
        if not missing:
            break
    return list(dict.fromkeys([BASE, *families])), missing


def _is_visible(character: str) -> bool:
    return unicodedata.category(character)[0] not in "CZ" and "VARIATION" not in unicodedata.name(character, "")


def _candidates() -> Iterator[str]:
    yield BASE
    yield from _installed()


@cache
def _installed() -> list[str]:
    """Plain faces first. Matplotlib's own list is a cache, which lacks a font that was just installed."""
    for file in set(font_manager.findSystemFonts()).difference(font.fname for font in fontManager.ttflist):
        try:
            fontManager.addfont(file)
        except (OSError, RuntimeError):  # a colour font of bitmaps, which it cannot draw
            continue
    names = {font.name for font in fontManager.ttflist if not font.name.startswith("Last Resort")}
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, not name.endswith(" SC"), name))


@cache
def _characters(family: str) -> frozenset[str]:
    font: FT2Font = font_manager.get_font(fontManager.findfont(FontProperties(family=[family])))
    return frozenset(map(chr, font.get_charmap()))


def _font_for(character: str) -> str:
    script = unicodedata.name(character, "UNKNOWN").split()[0].partition("-")[0]
    if script in _CJK:
        return "the font Noto Sans CJK (fonts-noto-cjk on Debian and Ubuntu)"
    if unicodedata.category(character).startswith("S"):
        return "the font Symbola or Noto Emoji (fonts-symbola on Debian and Ubuntu)"
    return f"the font Noto Sans {script.title()} (fonts-noto-core on Debian and Ubuntu)"
