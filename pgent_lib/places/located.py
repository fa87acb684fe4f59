"""SQL for the posts that tell which city an archive is about. Cheap to import."""

from pgent_lib.catalog.posts import IS_GEOTAG, LAT, LON
from pgent_lib.places.settings import CELL_DECIMALS

# All that finding a city needs of a located post.
AUTHOR_AND_CELL = f"hash(user_id) AS user_id, round(lat, {CELL_DECIMALS}) AS lat, round(lon, {CELL_DECIMALS}) AS lon"


def located_in(posts: str) -> str:
    """SQL for the author and position of each post with a geotag or a place tag no wider than a town."""
    tagged = "tag_kind IS DISTINCT FROM 'region' AND tag_east - tag_west BETWEEN 0 AND 2"
    return f"""SELECT user_id, coalesce({LAT}, (tag_south + tag_north) / 2) AS lat,
        coalesce({LON}, (tag_west + tag_east) / 2) AS lon
        FROM {posts} WHERE {IS_GEOTAG} OR ({tagged} AND NOT is_repost)"""
