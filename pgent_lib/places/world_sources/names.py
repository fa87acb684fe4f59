"""The forms in which people write a place's name, and the junk that the sources hold beside them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator

from pgent_lib.places.world_sources.place import Place

_UNITS_AFTER = """County|Parish|Borough|Census Area|Municipality|Municipio|Province|District|Region|Regional Council|
    State|Prefecture|Governorate|Department|Division|Regency|Oblast|Oblast’|Krai|Rayon|Raion|Shire|Sheng|Shi|Xian|Diqu|
    Kommun|Kommune|Län|İlçesi|Ilçesi|ili|Gun|Ken|Si|Zila|Autonomous Region|Autonomous Prefecture|
    область|край|район|जिला|ज़िला|जिल्ला|জেলা|ജില്ല|மாவட்டம்"""
_UNITS_BEFORE = """County|Province|Provincia|Província|Provinz|Provinsi|Provincie|Département|Departamento|Department|
    Departement|Estado|État|State|Región|Région|Region|Regione|Regional Unit|Distrito|District|Municipio|Município|
    Municipality|Cantón|Canton|Kanton|Partido|Landkreis|Kreis|Kreisfreie Stadt|Politischer Bezirk|Regierungsbezirk|
    Arrondissement|Gemeente|Kabupaten|Kota|Powiat|Okres|Comuna|Città metropolitana|City|Borough|Nomós|Amphoe|Changwat|
    Huyện|Tỉnh|Quận|Shahrestān-e|Qaḑā’|Markaz|Wilaya|Obshtina|Opština|Općina|Gorod|
    محافظة|ولاية|مقاطعة|منطقة|إقليم|استان|شهرستان|ضلع|صوبہ|מחוז|провинция|штат"""
_AFTER, _BEFORE = (re.sub(r"\|\s+", "|", units) for units in (_UNITS_AFTER, _UNITS_BEFORE))
_TYPED = [
    re.compile(rf"(.+?)(?<! Sub)[ -](?:{_AFTER})", re.IGNORECASE),
    re.compile(rf"(?:{_BEFORE}) (?:(?:of the|of|del|des|de|du|do|da|di|van) |d['’])?(.+)", re.IGNORECASE),
    re.compile(r"(.{2,}?)(?:[壮回]族自治区|维吾尔自治区|自治区|自治州|特别行政区|地区|[都府県省市州县縣郡区區])"),
    re.compile(r"([가-힣]{2,}?) ?(?:특별자치[시도]|특별시|광역시|[시군현주성])"),
    re.compile(r"(?:จังหวัด|อำเภอ|รัฐ)(.+)"),
]
# Alone, these name no division: `Central Province` is not what `central` means.
_DIRECTION = re.compile(r"((north|south)?[ -]?(east|west)?(ern)?|central|centre|capital|federal|free|upper|lower)")
# What English speakers call the counties of some countries, where the sources give no type.
_COUNTY_UNITS = {
    **dict.fromkeys(["BD", "BT", "GH", "IN", "LK", "MW", "MZ", "NP", "NZ", "PK", "SL", "TZ", "UG", "ZW"], "District"),
    "AU": "Shire",
    "GB": "",
}
_LOCAL_UNITS = {"Province": "Provincia de", "Department": "Departamento de", "State": "Estado de"}
_SPANISH = {"AR", "BO", "CL", "CO", "CR", "CU", "DO", "EC", "ES", "GT", "HN", "MX", "NI", "PA", "PE", "PY", "SV", "UY"}
_CYRILLIC_COUNTRIES = {"BA", "BG", "BY", "KG", "KZ", "MD", "ME", "MK", "MN", "RS", "RU", "TJ", "TM", "UA", "UZ"}
_LATIN = "a b v g d e zh z i j k l m n o p r s t u f kh c ch sh shh \" y ' eh ju ja e i j"
_ROMANISED = str.maketrans(dict(zip("абвгдежзийклмнопрстуфхцчшщъыьэюяёіј", _LATIN.split(), strict=True)))
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST = 60


def fold(name: str) -> str:
    """A name without its case and accents. The vowel signs of other scripts are letters, and stay."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", name)).casefold().replace("’", "'")


def bare_forms(name: str) -> list[str]:
    """`Harris` for `Harris County`, `東京` for `東京都`."""
    found = (match[1] for typed in _TYPED if (match := typed.fullmatch(name)))
    return [bare for bare in found if _tidy(bare) and not (bare[0].islower() or is_direction(bare))]


def is_direction(name: str) -> bool:
    return bool(_DIRECTION.fullmatch(name.lower()))


def keys_of(names: Iterable[str | None]) -> list[str]:
    """What to compare, to tell whether two sources name the same place."""
    return list(dict.fromkeys(fold(form) for name in names if name for form in [name, *bare_forms(name)]))


def share_a_name(some: Iterable[str | None], others: Iterable[str | None]) -> bool:
    """Whether two lists hold the same name, give or take its spelling."""
    known = keys_of(others)
    return any(difflib.get_close_matches(key, known, cutoff=0.8) for key in keys_of(some))


def without_macrons(name: str, country: str) -> str:
    """`Ernakulam` for `Ernākulam`. Outside a few languages, only atlases write such marks."""
    is_scholarly = country not in ("LT", "LV", "NZ") and "\u0304" in unicodedata.normalize("NFD", name)
    return _ACCENTS.sub("", unicodedata.normalize("NFD", name)) if is_scholarly else name


def without_transliterations(names: list[str], country: str) -> list[str]:
    """Drop the Latin copies that GeoNames makes of names in other scripts, like `hyu seu teon` and `Kh'juston`."""
    copies = {name.lower().translate(_ROMANISED) for name in names if not name.isascii()}
    # `Roma` is also such a copy, so only those with the scheme's own marks go.
    odd = {copy for copy in copies if country not in _CYRILLIC_COUNTRIES and re.search("'|[kze]h|j[^eio]|j$", copy)}
    return [name for name in names if not (name.isascii() and (name.islower() or name.lower() in odd))]


def sort_out(place: Place) -> tuple[list[str], list[str]]:
    """The place's other names and its abbreviations, each once."""
    names = [tidy for name in [place.name, *place.names] if (tidy := _tidy(name))]
    if place.kind in ("region", "county"):
        names += [bare for name in names for bare in bare_forms(name)] + list(_typed_forms(place))
    elif place.kind == "town":
        names += [bare for name in names if name[-1] in "市시" for bare in bare_forms(name)]
    words = {fold(name) for name in names if len(name) > 3 and not is_abbreviation(name)}  # `KUBA` is `Kuba`
    short = [name for name in names if is_abbreviation(name) and fold(name) not in words]
    names = [name for name in names if not is_abbreviation(name)]
    abbreviations = sorted({*short, *place.abbreviations} - {place.name})
    spellings = {fold(name): name for name in [*abbreviations, place.name]}
    taken = set(spellings)
    for name in names:
        spellings.setdefault(fold(name), name)
    return sorted(name for key, name in spellings.items() if key not in taken), abbreviations


def _typed_forms(place: Place) -> Iterator[str]:
    unit = place.unit.split()[-1].title() if place.unit else ""
    if place.kind == "county":
        unit = _COUNTY_UNITS.get(place.country or "", unit)
    if unit and unit not in ("Country", "City") and re.fullmatch(_AFTER, unit):
        for bare in bare_forms(place.name) or ([] if unit.lower() in place.name.lower() else [place.name]):
            yield f"{bare} {unit}"
            if place.country in _SPANISH and unit in _LOCAL_UNITS:
                yield f"{_LOCAL_UNITS[unit]} {bare}"


def _tidy(name: str) -> str | None:
    """Without a gloss in brackets. None for what is no name: a link, a number, one letter, a list."""
    name = " ".join(re.sub(r"[(（\[].*?[)）\]]|[\u200b\u200e\u200f\u202a-\u202e\ufeff]", "", name).split())
    letters = sum(unicodedata.category(character)[0] in "LM" for character in name)
    is_junk = letters < 2 or len(name) > _LONGEST or re.search(r"[,;:/=?@_|()（）\[\]]|\d{3}|^www\.", name)
    is_lower = name.islower() and fold(name).isascii()
    return None if is_junk or is_lower else name


def is_abbreviation(name: str) -> bool:
    """Like `UAE`, `США`, `U.S.` and `Fla.`."""
    letters = re.sub(r"[\W\d]", "", name)
    is_cased = all(letter.isupper() for letter in letters)
    return (is_cased and len(letters) <= 5) or (name.endswith(".") and len(letters) <= 5)
