"""Maps fit for a paper. All but this file loads Matplotlib."""

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
SHOWN = ("authors", "located", "change")  # the columns of counts that a figure can show
