"""Evidence from people: the author's geotags and other posts, and the geotags of the users whom the post addresses."""

from typing import Any, ClassVar

import numpy as np
import polars as pl

from pgent_lib.core.kernels import fast_helper, fast_kernel
from pgent_lib.core.slots import SLOTS_PER_DAY
from pgent_lib.matching.ranker.evidence.base import SURROUNDINGS, Evidence, Points, QueryBatch, set_point
from pgent_lib.matching.ranker.geotag_density import ONE
from pgent_lib.matching.ranker.geotag_index import LOOKBACK_SLOTS
from pgent_lib.settings import LOOKBACK_POSTS

MAX_VISITS = 128

VISITS_PER_ADDRESSEE = 8

MIN_STRENGTH = 0.02

MAX_AUTHOR_PLACES = 12
OWN_POST_SLOTS = 6  # for how long a post's words and addressees are evidence
LATER_POSTS = 16  # of the same slot, whose places are evidence for a post


class AuthorHistory(Evidence):
    """The author's own geotags, latest first. A point is a visit, and its source is the hours from the post."""

    name = "history"
    max_points = MAX_VISITS
    point_features = (
        "close_in_time",
        "close_in_order",
        "visits",  # this and the rest are shares of the author's
        "last_days",
        "same_hour",
        "same_hour_and_day",
        "same_manner",  # alike in having a link
    )
    context = "any", "log_visits", "log_hours"
    explanation_columns: ClassVar = {"author_visits": pl.Int32(), "hours_from_visit": pl.Float64()}
    sentence = "the author's geotags here: {author_visits}, one {hours_from_visit:.0f} h apart"

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        return self.points_from_kernel(_visit_points, batch)

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        return {"author_visits": len(points), "hours_from_visit": min(points["source"], default=None)}


@fast_kernel
def _visit_points(batch: QueryBatch, found: Points) -> None:
    authors, visits, posts = batch.geotag_index.authors, batch.geotag_index.visits, batch.queries.posts
    points, spans, context = found
    count = 0
    for i, position in enumerate(batch.positions):
        post = posts[position]
        author = authors[post["author"]]
        size = min(author["size"], MAX_VISITS)
        visited = points[count : count + size]
        if size:
            for back, point in enumerate(visited):
                _describe_visit(post, visits[author["begin"] + author["size"] - 1 - back], back, point)
            _make_shares(visited)
            context[i]["any"], context[i]["log_visits"] = 1, np.log(1 + size)
            context[i]["log_hours"] = np.log(1 + min(visited[0]["source"], 2000))
        spans[i, 0], spans[i, 1] = count, count + size
        count += size


@fast_helper
def _describe_visit(post: np.void, visit: np.void, back: int, point: np.void) -> None:
    day, visit_day = post["slot"] // SLOTS_PER_DAY % 7, visit["slot"] // SLOTS_PER_DAY % 7
    hours = abs(post["hour"] - visit["hour"])
    clock = hours - 24 * np.floor(hours / 24 + 0.5)
    same_hour, fresh = 1 / (1 + clock * clock / 3), 1 / (1 + hours / 240)
    alike = 1.0 if visit["linked"] == post["linked"] else 0.2
    set_point(point, visit["x"], visit["y"], (same_hour + 0.2) * fresh * alike + 4 / (1 + hours * hours), hours)
    point["close_in_time"] = 1 / (1 + hours)
    point["close_in_order"] = 1 / (1 + back) ** 2
    point["last_days"] = 1 / (1 + (hours / 48) ** 2)
    point["same_hour"] = same_hour * same_hour
    point["same_hour_and_day"] = same_hour * (((day > 4) == (visit_day > 4)) + (day == visit_day))
    point["same_manner"] = alike * alike * fresh


@fast_helper
def _make_shares(points: np.ndarray) -> None:
    """Turn the features into shares. Each total has half a visit to spare, for places not visited yet."""
    pull = last_days = same_hour = same_hour_and_day = same_manner = 0.5
    for point in points:
        pull += point["pull"]
        last_days += point["last_days"]
        same_hour += point["same_hour"]
        same_hour_and_day += point["same_hour_and_day"]
        same_manner += point["same_manner"]
    for point in points:
        point["visits"] = 1 / (len(points) + 0.5)
        point["pull"] /= pull
        point["last_days"] /= last_days
        point["same_hour"] /= same_hour
        point["same_hour_and_day"] /= same_hour_and_day
        point["same_manner"] /= same_manner


class AddressedUsers(Evidence):
    """The latest geotags of the users whose handles are in the post."""

    name = "mentions"
    max_points = 2 * VISITS_PER_ADDRESSEE
    pool = SURROUNDINGS
    point_features = ("visits",)
    context = ("any",)
    explanation_columns: ClassVar = {"mentioned_visits": pl.Int32()}
    sentence = "geotags here by people whom it mentions: {mentioned_visits}"

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        return self.points_from_kernel(_addressee_points, batch)

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        return {"mentioned_visits": len(points)}


@fast_kernel
def _addressee_points(batch: QueryBatch, found: Points) -> None:
    authors, visits, queries = batch.geotag_index.authors, batch.geotag_index.visits, batch.queries
    points, spans, context = found
    count = 0
    for i, position in enumerate(batch.positions):
        summary, spans[i, 0] = queries.summaries[position], count
        for addressee in (summary["addressee"], summary["other_addressee"]):
            author = authors[addressee]
            end, size = author["begin"] + author["size"], min(author["size"], VISITS_PER_ADDRESSEE)
            for visit in visits[end - size : end]:
                weight = 1 / (size + 1) + 1 / (1 + abs(queries.posts[position]["hour"] - visit["hour"]))
                set_point(points[count], visit["x"], visit["y"], 0.05 * weight, 0)
                points[count]["visits"] = weight
                count += 1
        spans[i, 1], context[i]["any"] = count, summary["addressee"] > 0


class OwnPosts(Evidence):
    """Where the words and the addressees of the author's recent posts without a geotag point."""

    name = "author"
    max_points = 2 * 2 * LOOKBACK_POSTS
    pool = SURROUNDINGS
    point_features = "words", "words_close_in_time", "friends"
    explanation_columns: ClassVar = {"other_posts": pl.Int32()}
    sentence = "other posts whose words point here: {other_posts}"

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        return self.points_from_kernel(_own_post_points, batch)

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        return {"other_posts": np.count_nonzero(points["words"])}


@fast_kernel
def _own_post_points(batch: QueryBatch, found: Points) -> None:
    authors, posts, summaries = batch.geotag_index.authors, batch.queries.posts, batch.queries.summaries
    points, spans, _ = found
    count = 0
    for i, position in enumerate(batch.positions):
        post, spans[i, 0] = posts[position], count
        for step in (-1, 1):
            for distance in range(1, LOOKBACK_POSTS + 1):
                other = position + step * distance
                if not 0 <= other < len(posts):
                    break
                sibling, summary = posts[other], summaries[other]
                if not _is_recent_own(sibling, post, OWN_POST_SLOTS):
                    break
                if summary["strength"] > MIN_STRENGTH:
                    point, close = points[count], summary["strength"] / (1 + abs(post["hour"] - sibling["hour"]))
                    set_point(point, summary["x"], summary["y"], 0.3 * close + 0.1 * summary["strength"], 0)
                    point["words"], point["words_close_in_time"], point["friends"] = summary["strength"], close, 0
                    count += 1
                if summary["addressee"]:
                    point, addressee = points[count], authors[summary["addressee"]]
                    set_point(point, addressee["x"], addressee["y"], 0.02 * addressee["usual"], 0)
                    point["words"], point["words_close_in_time"], point["friends"] = 0, 0, addressee["usual"]
                    count += 1
        spans[i, 1] = count


class AuthorPlaces(Evidence):
    """The likeliest places of the author's other posts without a geotag. A source is the number of posts there."""

    name = "haunts"
    max_points = MAX_AUTHOR_PLACES
    point_features = "surest", "share", "close_in_time", "last_days", "same_hour", "same_manner", "returns", "repeated"
    context = "log_posts", "log_places"
    explanation_columns: ClassVar = {"haunt_posts": pl.Int32()}
    sentence = "other posts of the author's that name or suggest this place: {haunt_posts}"

    def find_points(self, batch: QueryBatch, prepared: None) -> Points:
        return self.points_from_kernel(_author_place_points, batch)

    def explain(self, post: pl.DataFrame, points: np.ndarray, features: dict[str, float]) -> dict[str, Any]:
        return {"haunt_posts": int(points["source"].sum())}


@fast_kernel
def _author_place_points(batch: QueryBatch, found: Points) -> None:
    posts, summaries = batch.queries.posts, batch.queries.summaries
    points, spans, context = found
    count = 0
    for i, position in enumerate(batch.positions):
        post, last, first, total = posts[position], position, count, np.float32(0.5)
        while last < min(position + LATER_POSTS, len(posts) - 1) and _is_recent_own(posts[last + 1], post):
            last += 1
        other, own = last, summaries[position]
        while other >= max(position - LOOKBACK_POSTS, 0) and _is_recent_own(posts[other], post):
            summary = summaries[other]
            if summary["best_chance"] and other != position:
                at = first
                while at < count and (points[at]["x"] != summary["best_x"] or points[at]["y"] != summary["best_y"]):
                    at += 1
                if at < first + MAX_AUTHOR_PLACES:
                    total += _add_post(points[at], at == count, post, posts[other], summary)
                    count += at == count
            other -= 1
        for point in points[first:count]:
            point["share"] /= total
            # A name that is wrong is wrong each time, so a repeat of the post's own place adds little.
            point["repeated"] = point["share"] * ((point["x"] == own["best_x"]) & (point["y"] == own["best_y"]))
            point["pull"] = 0.3 * (point["share"] * np.sqrt(point["surest"]) + min(point["close_in_time"], ONE))
        spans[i, 0], spans[i, 1] = first, count
        context[i]["log_posts"], context[i]["log_places"] = np.log(last - other), np.log(1 + count - first)


@fast_helper
def _is_recent_own(other: np.void, post: np.void, slots: int = LOOKBACK_SLOTS) -> bool:
    return other["author_hash"] == post["author_hash"] and 0 <= post["slot"] - other["slot"] <= slots


@fast_helper
def _add_post(point: np.void, is_new: bool, post: np.void, other: np.void, summary: np.void) -> np.float32:
    """Count another post for a place. Each repeat adds less, since a catchphrase can look like a name."""
    if is_new:
        set_point(point, summary["best_x"], summary["best_y"], 0, 0)
        point["surest"] = point["share"] = point["close_in_time"] = point["last_days"] = 0
        point["same_hour"] = point["same_manner"] = point["returns"] = 0
    point["source"] += ONE
    chance, hours = summary["best_chance"], np.float32(abs(post["hour"] - other["hour"]))
    clock, added = hours - np.float32(24) * np.rint(hours / np.float32(24)), chance / np.sqrt(point["source"])
    point["surest"] = max(point["surest"], chance * chance)
    point["share"] += added
    point["close_in_time"] = max(point["close_in_time"], chance / (ONE + hours))
    point["last_days"] += added / (ONE + hours * hours / np.float32(48**2))
    point["same_hour"] += added / (ONE + clock * clock / np.float32(3))
    point["same_manner"] += added * (other["linked"] == post["linked"])
    point["returns"] += added * (not is_new)
    return added
