"""Town tags and bots: geotags that do not show where anyone was."""

from pgent_lib.events.not_places.finding import find_not_places
from pgent_lib.events.not_places.sifting import as_of, leave_out, periods, real_places, sift, unlisted

__all__ = ["as_of", "find_not_places", "leave_out", "periods", "real_places", "sift", "unlisted"]
