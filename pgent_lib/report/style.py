"""The look that all charts share."""

from typing import Any

from bokeh.plotting import figure

INK, MUTED, LINE = "#1d2330", "#667085", "#e4e7ec"
BLUE, ORANGE, GREEN = "#2563eb", "#e8590c", "#0b8a6a"
SERIES = (BLUE, ORANGE, GREEN, "#9c36b5", "#b08900", "#0ea5c6", "#868e96")
FONT = "system-ui, sans-serif"


def chart(**options: Any) -> figure:
    plot = figure(**{"sizing_mode": "stretch_width", "height": 320, "tools": "", "toolbar_location": None} | options)
    plot.outline_line_color = None
    plot.grid.grid_line_color = LINE
    for axis in plot.axis:
        axis.update(axis_line_color=LINE, major_tick_line_color=None, minor_tick_line_color=None)
        axis.update(major_label_text_color=MUTED, major_label_text_font=FONT)
        axis.update(axis_label_text_color=MUTED, axis_label_text_font=FONT, axis_label_text_font_style="normal")
    return plot


def tidy_legend(plot: figure, columns: int) -> figure:
    """Above the chart, where it hides no data."""
    for legend in plot.legend:
        legend.update(ncols=columns, location="left", border_line_color=None, margin=0, padding=4, spacing=4)
        legend.update(label_text_font=FONT, label_text_font_size="12px", label_text_color=INK, label_height=14)
        legend.update(glyph_height=14, click_policy="hide")
        plot.add_layout(legend, "above")
    return plot
