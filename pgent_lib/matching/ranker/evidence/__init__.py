"""The kinds of evidence. To add one, subclass `Evidence`, list it here and refit the weights with `pgent train`."""

from pgent_lib.matching.ranker.evidence.base import Evidence
from pgent_lib.matching.ranker.evidence.named_places import DistrictTag, PlaceNames, Profile
from pgent_lib.matching.ranker.evidence.people import AddressedUsers, AuthorHistory, AuthorPlaces, OwnPosts
from pgent_lib.matching.ranker.evidence.popularity import GeotagShare, PlaceDensity, PopularPlaces
from pgent_lib.matching.ranker.evidence.words import MatchedEvents, Words

KINDS: tuple[type[Evidence], ...] = (
    PlaceNames,
    DistrictTag,
    Words,
    AuthorHistory,
    MatchedEvents,
    PopularPlaces,
    AddressedUsers,
    OwnPosts,
    AuthorPlaces,
    Profile,
    GeotagShare,
    PlaceDensity,
)
