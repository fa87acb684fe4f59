"""Settings of the readers."""

from pgent_lib.section import Section


class ReadingSettings(Section):
    """How input files are read."""
