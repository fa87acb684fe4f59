"""Static maps for a paper. This file holds what commands check before any work, and does not load Matplotlib."""

from pgent_lib.core.errors import PgentError

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
SHOWN = ("authors", "located", "change", "share", "rate")  # what a figure of counts can shade
MOST_MAPS = 1120


def choose_shown(show: str | None, *, is_subset: bool, has_rate: bool) -> str:
    """What to shade. For a subset of the authors, by topic or label, the default is the evidence, not the estimate."""
    if show not in (None, *SHOWN):
        raise PgentError(f"A figure cannot show {show!r}. Choose one of {', '.join(SHOWN)}.")
    if show == "share" and not is_subset:
        raise PgentError("Only counts with a topic or labels have a share to show.")
    if show == "rate" and not has_rate:
        raise PgentError("These counts have no rate to show. Count with --per COLUMN.")
    return show or ("rate" if has_rate else "located" if is_subset else "authors")


def require_drawable(periods: int, labels: int) -> None:
    if periods * labels > MOST_MAPS:
        each, fewer = (f" for each of {labels:,} labels", " or fewer labels") if labels > 1 else ("", "")
        raise PgentError(
            f"{periods:,} periods{each} are too many to draw: the limit is {MOST_MAPS:,} maps. "
            f"Narrow --from and --to, or choose a longer period{fewer}."
        )
