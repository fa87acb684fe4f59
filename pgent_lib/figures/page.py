"""Lay out a figure from the top down: title, text in any script, legend and key. Lengths are inches; type is points."""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox

from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.core.errors import PgentError
from pgent_lib.figures import Wording
from pgent_lib.figures.geography import is_wide
from pgent_lib.places.city import name_of

WIDTH, MARGIN = 7.0, 0.12
INK, QUIET, ALARM = "#1c2230", "#555c6b", "#b3261e"
KEY_SIZE = 6
LEADING = 1.3 / 72  # inches a line, for each point of type
BASE = "DejaVu Sans"  # it comes with Matplotlib
_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "FULLWIDTH", "HALFWIDTH", "IDEOGRAPHIC")
_DPI = 300
_NUMBER = 0.18  # the room for one in a key
_SWATCH = 0.4, 0.11
_TALLEST = 120  # the page is cut to what it holds when it is saved


class Page:
    """One sheet, as wide as a journal's page. Users' text is drawn as it is, and never as a formula."""

    def __init__(self, wording: Wording, title: str, when: str, view: Edges) -> None:
        """Start a page with its title. Without a known city, a narrow view is named for its biggest town."""
        self.y = MARGIN  # how far down it is filled
        self.marks: dict[str, dict[str, Any]] = {}  # the meaning and style of each mark that awaits a legend
        self.numbered: list[str] = []  # the names that await a key
        self.figure = Figure((WIDTH + 2 * MARGIN, _TALLEST))
        from_corner = Affine2D().scale(1, -1).translate(MARGIN, _TALLEST)
        self.inches = from_corner.scale(*1 / self.figure.get_size_inches()) + self.figure.transFigure
        west, south, east, north = view
        city = wording.city or (not is_wide(view) and name_of((wrapped(west), south, wrapped(east), north)))
        self.paragraph(wording.warning or "", 9, color=ALARM, weight="bold")
        self.paragraph(wording.title or title, 12, weight="bold")
        self.paragraph(f"{city}. {when}" if city else when, 8.5, color=QUIET)

    def text(self, x: float, y: float, words: str, size: float, **style: Any) -> Text:
        style = {"color": INK, "va": "top", "transform": self.inches, **style}
        return self.figure.text(x, y, words, size=size, family=font_families(words), parse_math=False, **style)

    def paragraph(self, words: str, size: float, x: float = 0, width: float = WIDTH, **style: Any) -> None:
        if words:
            for line in wrap(words, size * (1.15 if "weight" in style else 1), width):
                self.text(x, self.y, line, size, **style)
                self.y += size * LEADING
            self.y += size / 200

    def axes(self, x: float, width: float, height: float) -> Axes:
        """Blank axes at the current height, whose units are inches."""
        across, down = self.figure.get_size_inches()
        left, bottom = (x + MARGIN) / across, 1 - (self.y + height) / down
        axes = self.figure.add_axes((left, bottom, width / across, height / down))
        axes.set(xlim=(0, width), ylim=(0, height), autoscale_on=False)
        axes.set_axis_off()
        self.y += height + 0.04
        return axes

    def legend(self, title: str, limits: np.ndarray, colours: np.ndarray) -> None:
        """Classes of colour, and beside them the marks that were drawn since the last legend."""
        (width, height), top = _SWATCH, self.y + 0.15
        self.text(0, self.y, title, 7.5)
        for index, colour in enumerate(colours):
            self._swatch(index * width, top, width, facecolor=colour, edgecolor=QUIET, linewidth=0.3)
        for index, limit in enumerate(limits, start=1):
            self.text(index * width, top + height + 0.03, f"{limit:,.12g}".replace("-", "−"), 7, ha="center")
        left = len(colours) * width + 0.4
        for index, (meaning, style) in enumerate(self.marks.items()):
            self._swatch(left, top + index * 0.16, 0.25, **style | {"linewidth": style["linewidth"] or 0.3})
            self.text(left + 0.32, top + index * 0.16 + height / 2, meaning, 7, va="center")
        self.y = top + max(height + 0.25, len(self.marks) * 0.16 + 0.04)
        self.marks = {}

    def _swatch(self, x: float, y: float, width: float, **style: Any) -> None:
        self.figure.add_artist(Rectangle((x, y), width, _SWATCH[1], transform=self.inches, **style))

    def key(self, left: float = 0) -> None:
        """List the numbered names in columns. One that is too long is set smaller, and only then cut."""
        widths = [width_of(_plain(name) or "?", KEY_SIZE) for name in self.numbered]
        columns = 1 if left else int(np.clip(WIDTH / (_NUMBER + 0.15 + max(widths, default=0)), 2, 4))
        rows, step = -(-len(widths) // columns), (WIDTH - left) / columns
        room = step - _NUMBER - 0.1 * (columns > 1)
        for index, (name, width) in enumerate(zip(self.numbered, widths, strict=True)):
            x, y = left + index // rows * step + _NUMBER, self.y + (index % rows + 0.75) * KEY_SIZE * LEADING
            size = KEY_SIZE * np.clip(room / width, 0.8, 1)
            self.text(x - 0.05, y, str(index + 1), KEY_SIZE, ha="right", va="baseline", weight="bold")
            self.text(x, y, shorten(name, size, room + 0.02), size, va="baseline")
        self.y += rows * KEY_SIZE * LEADING + 0.08 * bool(rows)
        self.numbered = []

    def footer(self, notes: list[str], credits: list[str | None]) -> None:
        ended = [credit + "." * credit[-1].isalnum() for credit in credits if credit]  # a user's may be bare words
        for sentences in (notes, ended):
            self.paragraph(" ".join(filter(None, sentences)), 6.5, color=QUIET)

    def save(self, path: Path, creator: str = "P-GENT") -> None:
        """Write the figure, cropped to its content. Text stays text in SVG and PDF.

        Journals ask for TrueType fonts in a PDF. But Matplotlib embeds an OpenType font, such as Noto Sans CJK, as if
        it were one, and readers then draw nothing. So with any font but its own, it keeps to Type 3.
        """
        filled = Bbox([[0, _TALLEST - self.y - MARGIN / 2], [WIDTH + 2 * MARGIN, _TALLEST]])
        has_other_fonts = any(len(text.get_fontfamily()) > 1 for text in self.figure.findobj(Text))
        with matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 3 if has_other_fonts else 42}):
            self.figure.savefig(path, metadata={"Creator": creator}, bbox_inches=filled, dpi=_DPI)


def width_of(words: str, size: float) -> float:
    font = FontProperties(family=font_families(words), size=size)
    return text_to_path.get_text_width_height_descent(words, font, ismath=False)[0] / 72


def wrap(words: str, size: float, width: float) -> list[str]:
    """Wrap text to a width, breaking after a space or hyphen, or between the characters of Chinese and Japanese."""
    lines = [""]
    for word in re.findall(r"[\u3000-\u9fff] ?|[^ \u3000-\u9fff-]{1,60}[ -]*|[ -]+", _plain(words)):
        if lines[-1] and width_of((lines[-1] + word).rstrip(), size) > width:
            lines.append("")
        lines[-1] += word
    return [line.rstrip() for line in lines]


def shorten(words: str, size: float, width: float) -> str:
    words = _plain(words)
    while len(words) > 2 and (full := width_of(words, size)) > width:
        words = words[: min(int(len(words) * width / full), len(words) - 2)].rstrip() + "…"
    return words


def _plain(words: str) -> str:
    """Put text on one line, without the control characters that SVG forbids."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words).split())


def font_families(text: str) -> list[str]:
    """Installed fonts that together can draw the text."""
    families, missing = _cover(text)
    if missing:
        sample = "".join(sorted(missing)[:5])
        raise PgentError(f"No installed font can draw {sample!r}. Install {_font_for(sample[0])}, and try again.")
    return families


def can_draw(text: str) -> bool:
    return not _cover(text)[1]


def _cover(text: str) -> tuple[list[str], set[str]]:
    """The font families to try, in order, and the characters that none of them has."""
    families, missing = [BASE], set(filter(_is_visible, text)) - _characters(BASE)
    for family in _installed() if missing else ():
        if found := missing & _characters(family):
            families.append(family)
            missing -= found
        if not missing:
            break
    return families, missing


def _is_visible(character: str) -> bool:
    return unicodedata.category(character)[0] not in "CZ" and "VARIATION" not in unicodedata.name(character, "")


@cache
def _installed() -> list[str]:
    """List the installed font families, plain ones first. Matplotlib's cached list lacks newly installed fonts."""
    for file in set(font_manager.findSystemFonts()).difference(font.fname for font in fontManager.ttflist):
        try:
            fontManager.addfont(file)
        except (OSError, RuntimeError):  # a colour font of bitmaps, which it cannot draw
            continue
    names = {font.name for font in fontManager.ttflist if not font.name.startswith("Last Resort")}
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, not name.endswith(" SC"), name))


@cache
def _characters(family: str) -> frozenset[str]:
    font = font_manager.get_font(fontManager.findfont(FontProperties(family=[family])))
    return frozenset(map(chr, font.get_charmap()))


def _font_for(character: str) -> str:
    script = unicodedata.name(character, "UNKNOWN").split()[0].partition("-")[0]
    if script in _CJK:
        return "the font Noto Sans CJK (fonts-noto-cjk on Debian and Ubuntu)"
    if unicodedata.category(character).startswith("S"):
        return "the font Symbola or Noto Emoji (fonts-symbola on Debian and Ubuntu)"
    return f"the font Noto Sans {script.title()} (fonts-noto-core on Debian and Ubuntu)"
