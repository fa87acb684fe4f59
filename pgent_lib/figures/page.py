"""A figure as wide as a journal's page, filled from the top down. Lengths are in inches, and type in points."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox

from pgent_lib.core.boxes import Edges, wrapped
from pgent_lib.figures.fonts import families_for
from pgent_lib.places.city import name_of

WIDTH, MARGIN = 7.0, 0.12
INK, QUIET, ALARM = "#1c2230", "#555c6b", "#b3261e"
LEADING = 1.3 / 72  # inches a line, for each point of type
_DPI = 300
_NUMBER = 0.18  # the room for one in a key
_TALLEST = 120  # the page is cut to what it holds when it is saved


class Caption(NamedTuple):
    title: str
    subtitle: str
    notes: str
    credit: str
    warning: str | None = None  # for a figure that may not be published


class Wording(NamedTuple):
    """What the user and the source of the data add to a figure."""

    title: str | None = None
    credit: str | None = None
    warning: str | None = None
    city: str | None = None

    def caption(self, title: str, when: str, notes: str, credit: str, view: Edges) -> Caption:
        """Without a known city, the biggest town in view names the place."""
        west, south, east, north = view
        city = self.city or name_of((wrapped(west), south, wrapped(east), north))
        return Caption(self.title or title, f"{city}. {when}" if city else when, notes, credit, self.warning)


def guarantee(epsilons: Sequence[float]) -> str:
    """The terms of the releases behind a figure, each with its epsilon."""
    scope = (
        "the whole release, all its periods together"
        if len(epsilons) == 1
        else f"these {len(epsilons)} releases together"
    )
    return f"Differentially private for adding or removing one author, with ε = {sum(epsilons):g} for {scope}."


class Page:
    """`y` is how far down it is filled. Users' text is drawn as it is, and never as a formula."""

    def __init__(self, caption: Caption, other_texts: Iterable[str] = ()) -> None:
        self.caption, self.y = caption, MARGIN
        self.families = families_for([*filter(None, caption), *other_texts])
        self.figure = Figure((WIDTH + 2 * MARGIN, _TALLEST))
        from_corner = Affine2D().scale(1, -1).translate(MARGIN, _TALLEST)
        self.inches = from_corner.scale(*1 / self.figure.get_size_inches()) + self.figure.transFigure
        if caption.warning:
            self.paragraph(caption.warning, 9, color=ALARM, weight="bold")
        self.paragraph(caption.title, 12, weight="bold")
        self.paragraph(caption.subtitle, 8.5, color=QUIET)

    def text(self, x: float, y: float, words: str, size: float, **style: Any) -> Text:
        style = {"color": INK, "va": "top", "transform": self.inches, **style}
        return self.figure.text(x, y, words, size=size, family=self.families, parse_math=False, **style)

    def paragraph(self, words: str, size: float, x: float = 0, width: float = WIDTH, **style: Any) -> None:
        for line in self.wrapped(words, size * (1.15 if "weight" in style else 1), width):
            self.text(x, self.y, line, size, **style)
            self.y += size * LEADING
        self.y += 0.04

    def panel(self, x: float, y: float, width: float, height: float) -> Axes:
        across, down = self.figure.get_size_inches()
        panel = self.figure.add_axes(((x + MARGIN) / across, 1 - (y + height) / down, width / across, height / down))
        panel.set_axis_off()
        return panel

    def width_of(self, words: str, size: float) -> float:
        font = FontProperties(family=self.families, size=size)
        return text_to_path.get_text_width_height_descent(words, font, ismath=False)[0] / 72

    def wrapped(self, words: str, size: float, width: float) -> list[str]:
        """Lines break after a space or hyphen, or between the characters of Chinese and Japanese."""
        lines = [""]
        for word in re.findall(r"[\u3000-\u9fff] ?|[^ \u3000-\u9fff-]{1,60}[ -]*|[ -]+", _plain(words)):
            if lines[-1] and self.width_of((lines[-1] + word).rstrip(), size) > width:
                lines.append("")
            lines[-1] += word
        return [line.rstrip() for line in lines]

    def shortened(self, words: str, size: float, width: float) -> str:
        words = _plain(words)
        while len(words) > 2 and (full := self.width_of(words, size)) > width:
            words = words[: min(int(len(words) * width / full), len(words) - 2)].rstrip() + "…"
        return words

    def key(self, entries: Sequence[str], size: float, most: int) -> None:
        """A numbered list in columns."""
        if entries:
            widest = _NUMBER + 0.15 + max(self.width_of(_plain(entry), size) for entry in entries)
            columns = max(min(most, int(WIDTH / widest)), 2)
            rows = -(-len(entries) // columns)
            for first in range(0, len(entries), rows):
                x = first // rows * WIDTH / columns
                self.key_column(entries[first : first + rows], first + 1, x, self.y, WIDTH / columns - 0.1, size)
            self.y += rows * size * LEADING + 0.08

    def key_column(self, entries: Sequence[str], first: int, x: float, y: float, width: float, size: float) -> None:
        """An entry that is too long is set smaller, and only then cut."""
        room = width - _NUMBER
        for index, entry in enumerate(entries):
            line, own = (
                y + (index + 0.75) * size * LEADING,
                size * np.clip(room / self.width_of(_plain(entry) or "?", size), 0.8, 1),
            )
            self.text(x + _NUMBER - 0.05, line, str(first + index), size, ha="right", va="baseline", weight="bold")
            self.text(x + _NUMBER, line, self.shortened(entry, own, room + 0.02), own, va="baseline")

    def save(self, path: Path, creator: str = "P-GENT") -> None:
        """The notes and the credit line close the page."""
        self.paragraph(self.caption.notes, 6.5, color=QUIET)
        self.paragraph(self.caption.credit, 6.5, color=QUIET)
        filled = Bbox([[0, _TALLEST - self.y - MARGIN / 2], [WIDTH + 2 * MARGIN, _TALLEST]])
        save_figure(self.figure, path, metadata={"Creator": creator}, bbox_inches=filled, dpi=_DPI)


def _plain(words: str) -> str:
    """On one line, and without the control characters that SVG forbids."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words).split())


def save_figure(figure: Figure, path: Path, **options: Any) -> None:
    """Text stays text in SVG and PDF.

    Journals ask for TrueType fonts in a PDF. But Matplotlib embeds an OpenType font, such as Noto Sans CJK, as if it
    were one, and readers then draw nothing. So with any font but its own, it keeps to Type 3.
    """
    has_other_fonts = any(len(text.get_fontfamily()) > 1 for text in figure.findobj(Text))
    with matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 3 if has_other_fonts else 42}):
        figure.savefig(path, **options)
