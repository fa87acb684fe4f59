"""The chart of rows by slot on an asset's page. Every run draws it, so it imports none of what maps need."""

import base64
import re
from collections.abc import Sequence

import dagster as dg

WIDTH, HEIGHT, MARGIN = 560, 90, 18


def bars(counts: Sequence[int], title: str, first: str, last: str) -> dg.MarkdownMetadataValue:
    each = -(-len(counts) // WIDTH)  # at most one bar to a pixel
    counts = [max(counts[start : start + each]) for start in range(0, len(counts), each)]
    step, top = WIDTH / len(counts), max(*counts, 1)
    outline = "".join(f"V{MARGIN + HEIGHT * (1 - count / top):.1f}h{step:.3f}" for count in counts)
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT + 2 * MARGIN}" '
        'font-family="sans-serif" font-size="11" fill="#7a8296">'
        f'<text y="11">{title}, up to {max(counts):,}</text>'
        f'<path fill="#4f43dd" d="M0 {MARGIN + HEIGHT}{outline}V{MARGIN + HEIGHT}z"/>'
        f'<text y="{HEIGHT + 2 * MARGIN - 4}">{first}</text>'
        f'<text x="{WIDTH}" y="{HEIGHT + 2 * MARGIN - 4}" text-anchor="end">{last}</text></svg>'
    )
    return inline(svg, title)


def inline(svg: str, title: str) -> dg.MarkdownMetadataValue:
    words = re.sub(r"[^\w ,]", " ", title)  # a user's title must not become markup
    return dg.MetadataValue.md(f"![{words}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})")
