"""The geoparser's features: those that tell whether a span is a place's name, and which candidate it means.

Weights files store the features' names, so those must not change. None identifies a word or a place.
"""

import numpy as np

from pgent_lib.geoparsing.gazetteer_index import ABBREVIATION, GROUPS, OTHER_NAME
from pgent_lib.geoparsing.lexicon import AS_NAME, AS_WORD, KINDS, vectors_of
from pgent_lib.geoparsing.matcher import normalisation as norm
from pgent_lib.geoparsing.matcher.word_rarity import UNKNOWN_RARITY, usage_of
from pgent_lib.geoparsing.spans import SUPPORTS, Gazetteer, Spans

Features = dict[str, np.ndarray]
_ALIKE = 0.5  # a word is English if it is no rarer in English than elsewhere, give or take this much


def candidate_features(gazetteer: Gazetteer, nearness: Features, candidates: np.ndarray) -> Features:
    """Describe an array of candidates; a spare one gets zeros. `nearness` relates each place to the region."""
    real = candidates["entry"] >= 0
    entries, places = gazetteer.entries.take(candidates["entry"]), gazetteer.places.take(candidates["place"])
    features = {
        "people": places["people"] - 4,
        "fame": places["fame"],
        "own": places["own"],
        "anglophone": places["anglophone"],
        **{f"is_{group}": places["group"] == number for number, group in enumerate(GROUPS)},
        "prior": entries["prior"] - 4,
        "part": 1 - entries["coverage"],
        "other_name": (entries["role"] == OTHER_NAME) & ~entries["short"],
        "short_name": entries["short"],
        "abbreviation": entries["role"] == ABBREVIATION,
        **{name: candidates[name] for name in ("score", "share", "exact", "inflected", *SUPPORTS)},
        **{name: values.take(candidates["place"]) for name, values in nearness.items()},
    }
    return {name: values * real for name, values in features.items()} | {"known": real}


def span_features(found: Spans) -> Features:
    """Describe how each span is written, the words around it, and its text."""
    tokens, words, usage, spans, _ = found
    row, first, end = (np.ascontiguousarray(spans[name]) for name in ("row", "first", "end"))
    # Two empty words at the end stand for whatever lies beyond a text.
    flags, hashes = (
        np.append(words.flags, [norm.AFTER_BREAK] * 2),
        np.append(tokens.hashes[words.tokens], np.zeros(2, np.uint64)),
    )
    begin, stop, token, count = words.starts[row], words.starts[row + 1], words.tokens[first], end - first
    before, earlier = (np.where(first - step >= begin, first - step, -1) for step in (1, 2))
    after, later = (np.where(end + step < stop, end + step, -1) for step in (0, 1))
    opens, closes, is_part = (
        flags[first] & norm.AFTER_BREAK > 0,
        flags[after] & norm.AFTER_BREAK > 0,
        spans["letters"] < 1,
    )
    word_before = np.where(spans["before"] > 0, spans["before"], hashes[before])
    word_after = np.where(spans["after"] > 0, spans["after"], hashes[after])
    word_first, word_last = (np.where(is_part, spans["written"], hashes[word]) for word in (first, end - 1))
    as_one_word, beside = usage_of(spans["written"]), [usage_of(word) for word in (word_before, word_after)]

    def within(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of marked words in each span, and among the others of its text."""
        sums = norm.running_count(marked)
        own = sums[end] - sums[first]
        return own / count, (sums[stop] - sums[begin] - own) / (stop - begin - count + 1)

    capitals, capitals_elsewhere = within(words.flags & (norm.CAPITAL | norm.SIGNED) == norm.CAPITAL)
    shouts, shouts_elsewhere = within(tokens.shouts[words.tokens])
    breaks = norm.running_count(words.flags & (norm.AFTER_BREAK | norm.SIGNED) > 0)
    is_listed = usage["rarity"] < UNKNOWN_RARITY
    unspaced = flags[first] & norm.UNSPACED > 0
    generic = norm.generic_words()
    features = {
        "plausibility": spans["plausibility"].clip(max=8),
        "outer": spans["outer"].clip(max=10),
        "inner": spans["inner"].clip(max=10),
        "namesakes": np.log1p(spans["namesakes"]),
        "rarity": spans["rarity"].clip(max=8),
        "rarity_as_word": as_one_word["rarity"],
        "rarity_in_english": as_one_word["english_rarity"],
        "unlisted": as_one_word["language"] == 0,
        "size": np.log((spans["stop"] - spans["start"]).clip(max=30)),
        "short": spans["stop"] - spans["start"] <= 3,
        "one_word": (count == 1) | unspaced,
        "many_words": (count > 2) & ~unspaced,
        "unspaced": unspaced,
        "caseless": spans["caseless"],
        "capital": np.where(is_part, tokens.utf8[spans["start"]] < ord("a"), flags[first] & norm.CAPITAL > 0),
        "capitals": capitals,
        "shouts": shouts,
        "capitals_elsewhere": capitals_elsewhere,
        "shouts_elsewhere": shouts_elsewhere,
        "broken": breaks[end] > breaks[first + 1],
        "hashtag": flags[first] & norm.SIGNED > 0,
        "part_of_hashtag": is_part,
        "piece_before": spans["before"] > 0,
        "piece_after": spans["after"] > 0,
        "ends_in_s": tokens.utf8[spans["stop"] - 1] == ord("s"),
        "not_plain": tokens.lengths[token] > tokens.sizes[token],
        "after_cue": flags[first] & norm.AFTER_CUE > 0,
        "after_at": flags[first] & norm.AFTER_AT > 0,
        "in_at_phrase": flags[first] & norm.IN_AT_PHRASE > 0,
        "opens_text": first == begin,
        "closes_text": end == stop,
        "opens_phrase": opens,
        "closes_phrase": closes,
        "comma_before": (first > begin) & (tokens.utf8.take(spans["start"] - 2, mode="clip") == ord(",")),
        "comma_after": (end < stop) & (tokens.utf8.take(spans["stop"], mode="clip") == ord(",")),
        "share_of_text": count / (stop - begin),
        "english": within(is_listed & (usage["english_rarity"] < usage["rarity"] + _ALIKE))[1],
        "foreign": within(usage["english_rarity"] >= usage["rarity"] + 2 * _ALIKE)[1],
        **{f"{name}_last": np.isin(words.hashes[end - 1], kind) for name, kind in generic.items()},
        **{f"{name}_after": np.isin(words.hashes[after], kind) & ~closes for name, kind in generic.items()},
    }
    for side, word, joined, used in (("before", before, ~opens, beside[0]), ("after", after, ~closes, beside[1])):
        features |= {
            f"capital_{side}": joined & (flags[word] & (norm.CAPITAL | norm.SIGNED) == norm.CAPITAL),
            f"number_{side}": joined & (flags[word] & (norm.NUMBER | norm.SIGNED) == norm.NUMBER),
            f"signed_{side}": flags[word] & norm.SIGNED > 0,
            f"link_{side}": joined & (flags[word] & norm.LINK > 0),
            f"rarity_{side}": (word >= 0) * used["rarity"],
        }
    features["cue_before_that"] = ~opens & (flags[before] & (norm.AFTER_CUE | norm.AFTER_AT) > 0)
    for name, word, components in (
        ("first", word_first, KINDS + AS_NAME),
        ("last", word_last, KINDS + AS_NAME),
        ("before", word_before, KINDS + AS_WORD),
        ("after", word_after, KINDS + AS_WORD),
        ("earlier", hashes[earlier], KINDS),
        ("later", hashes[later], KINDS),
    ):
        features |= vectors_of(word, components, name)
    return features
