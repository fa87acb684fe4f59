"""A synthetic Melbourne. Every author, post and event is made up, and the map is a sketch; only the names are real."""

from pgent_lib.synthetic.posts import BOX, EVENTS, START, VENUES, ZONE, make_city
from pgent_lib.synthetic.sketch import make_places, write_districts, write_gazetteer

__all__ = ["BOX", "EVENTS", "START", "VENUES", "ZONE", "make_city", "make_places", "write_districts", "write_gazetteer"]
