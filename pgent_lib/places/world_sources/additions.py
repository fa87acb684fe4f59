"""What people say and no source holds: informal names, abbreviations, and areas without borders."""

from pgent_lib.places.world_sources.names import fold
from pgent_lib.places.world_sources.place import Place

# By ISO code.
_USUAL_NAMES = {
    "NL": "Netherlands",
    "PS": "Palestine",
}
_NAMES = {
    "AE": "UAE|Emirates",
    "AG": "Antigua|Antigua & Barbuda",
    "BA": "Bosnia|Bosnia-Herzegovina",
    "BL": "St Barts|St. Barts|St Barths|St. Barths|Saint Barts",
    "CD": "DRC|DR Congo|Congo|Zaire|RDC",
    "CF": "CAR",
    "DO": "DR|RD",
    "GB": "UK|U.K.|Britain|Great Britain",
    "KN": "St Kitts|St. Kitts|Saint Kitts",
    "KP": "DPRK|N. Korea|N Korea",
    "KR": "Korea|S. Korea|S Korea",
    "MK": "Macedonia",
    "NL": "Holland",
    "PG": "PNG",
    "SA": "KSA|Saudi",
    "SX": "St Maarten|St. Maarten",
    "TC": "Turks and Caicos|Turks & Caicos",
    "TT": "Trinidad",
    "US": "U.S.|U.S.A.|America|United States of America|EEUU|EE.UU.|EUA|ABD|米国|アメリカ|Америка|أمريكا",
    "VC": "St Vincent|St. Vincent|Saint Vincent",
    "VG": "BVI|Virgin Islands",
    "VI": "USVI|Virgin Islands",
    "ZA": "SA|RSA",
    "CA-BC": "B.C.",
    "CA-NL": "Newfoundland",
    "CA-PE": "PEI|P.E.I.",
    "IN-JK": "J&K|Kashmir",
    "MX-CMX": "CDMX|DF",
    "MX-MEX": "Edomex",
    "PH-00": "NCR|Metro Manila",
    "PK-JK": "AJK|Azad Kashmir",
    "PK-KP": "KP|KPK",
    "US-DC": "D.C.",
    "ZA-KZN": "KZN",
    "DE-NW": "NRW",
}
# The Associated Press's style.
_STATES = """AL Ala.|AZ Ariz.|AR Ark.|CA Calif.|CA Cali|CO Colo.|CT Conn.|DE Del.|FL Fla.|GA Ga.|IL Ill.|IN Ind.|
    KS Kan.|KY Ky.|LA La.|MD Md.|MA Mass.|MI Mich.|MN Minn.|MS Miss.|MO Mo.|MT Mont.|NE Neb.|NV Nev.|NH N.H.|NJ N.J.|
    NM N.M.|NY N.Y.|NC N.C.|ND N.D.|OK Okla.|OR Ore.|PA Pa.|RI R.I.|SC S.C.|SD S.D.|TN Tenn.|TX Tex.|VT Vt.|VA Va.|
    WA Wash.|WV W.Va.|WI Wis.|WY Wyo."""
_CODED_COUNTRIES = ("AU", "BR", "CA", "IN", "MX", "US")
# By country and name. The most populous town of that name is meant.
_TOWN_NAMES = {
    ("AR", "Buenos Aires"): "CABA|BsAs",
    ("BR", "Belo Horizonte"): "BH",
    ("BR", "Rio de Janeiro"): "Rio",
    ("CA", "Fort McMurray"): "Fort Mac",
    ("ES", "Barcelona"): "BCN",
    ("MX", "Mexico City"): "CDMX|DF",
    ("MY", "Kuala Lumpur"): "KL",
    ("US", "Las Vegas"): "Vegas",
    ("US", "Los Angeles"): "LA|L.A.",
    ("US", "New Orleans"): "NOLA",
    ("US", "New York City"): "NYC|NY|New York",
    ("US", "Oklahoma City"): "OKC",
    ("US", "Philadelphia"): "Philly",
    ("US", "Salt Lake City"): "SLC",
    ("US", "San Francisco"): "SF|San Fran",
    ("US", "Washington"): "DC|D.C.|Washington DC|Washington D.C.",
    ("ZA", "Johannesburg"): "Joburg|Jozi",
}
# Names, kind, the ISO code of what holds it, latitude, longitude and radius in km. The points are rough.
_AREAS = [
    ("Scandinavia", "continent", "", 62.0, 14.0, 800),
    ("Balkans", "continent", "", 42.5, 22.0, 500),
    ("Horn of Africa", "continent", "", 8.5, 44.0, 800),
    ("Kashmir", "park", "", 34.3, 75.5, 250),
    ("Darfur", "park", "SD", 13.5, 24.5, 400),
    ("Midwest", "park", "US", 42.0, -91.0, 800),
    ("New England", "park", "US", 43.7, -71.3, 250),
    ("Pacific Northwest|PNW", "park", "US", 46.0, -121.0, 450),
    ("East Coast", "park", "US", 37.5, -76.5, 1000),
    ("West Coast", "park", "US", 40.0, -122.5, 900),
    ("Gulf Coast", "park", "US", 30.0, -90.0, 700),
    ("Carolinas", "park", "US", 34.9, -80.0, 280),
    ("Southern California|SoCal", "park", "US-CA", 34.0, -117.3, 220),
    ("Northern California|NorCal", "park", "US-CA", 39.3, -121.8, 280),
    ("San Francisco Bay Area|Bay Area", "park", "US-CA", 37.75, -122.2, 70),
    ("Silicon Valley", "park", "US-CA", 37.38, -122.05, 25),
    ("South Florida", "park", "US-FL", 26.1, -80.5, 110),
    ("Florida Panhandle", "park", "US-FL", 30.45, -85.6, 180),
    ("Jersey Shore", "park", "US-NJ", 39.8, -74.15, 90),
    ("Cape Cod", "park", "US-MA", 41.7, -70.2, 40),
    ("Yellowstone National Park|Yellowstone", "park", "US-WY", 44.6, -110.5, 55),
    ("Yosemite National Park|Yosemite", "park", "US-CA", 37.85, -119.55, 30),
    ("Mount Everest|Everest|Mt Everest|Mt. Everest|Sagarmatha", "park", "", 27.988, 86.925, 10),
    ("Mount Fuji|Mt Fuji|Mt. Fuji|富士山", "park", "JP", 35.361, 138.727, 15),
    ("Mount Kilimanjaro", "park", "TZ", -3.07, 37.35, 25),
    ("Mount Etna|Etna", "park", "IT", 37.751, 14.994, 20),
    ("Florida Keys", "island", "US-FL", 24.72, -81.05, 90),
    ("Big Island|Hawaii Island", "island", "US-HI", 19.6, -155.5, 58),
    ("Outer Banks|OBX", "island", "US-NC", 35.55, -75.47, 100),
    ("Abaco|Abacos|Abaco Islands|Great Abaco", "island", "BS", 26.4, -77.12, 60),
    ("Grand Bahama", "island", "BS", 26.63, -78.35, 60),
    ("Tortola", "island", "VG", 18.43, -64.63, 8),
]


def add_informal_names(places: list[Place]) -> None:
    coded = {place.iso_code: place for place in places if place.iso_code}
    for code, name in _USUAL_NAMES.items():
        coded[code].rename(name)
    for code, names in _NAMES.items():
        coded[code].names += names.split("|")
    for code, abbreviation in map(str.split, _STATES.split("|")):
        coded[f"US-{code}"].abbreviations.append(abbreviation)
    for code, place in coded.items():
        if place.kind == "region" and place.country in _CODED_COUNTRIES:
            place.abbreviations.append(code.partition("-")[2])
    towns = sorted((place for place in places if place.kind == "town"), key=lambda town: town.population or 0)
    named = {(town.country, town.name): town for town in towns}
    for key, names in _TOWN_NAMES.items():
        named[key].names += names.split("|")


def informal_areas(places: list[Place]) -> list[Place]:
    """The areas that the sources lack. One that they hold gains the names."""
    coded = {place.iso_code: place for place in places if place.iso_code}
    wide = [place for place in places if place.kind in ("continent", "island", "park")]
    lacking = []
    for names, kind, code, lat, lon, radius_km in _AREAS:
        name, *others = names.split("|")
        area = Place(f"pgent:{name.lower().replace(' ', '-')}", name, kind, lat, lon, radius_km * 1000, names=others)
        if code:
            area.country, area.region = coded[code].country, coded[code].region
        keys = set(map(fold, names.split("|")))
        twins = (place for place in wide if fold(place.name) in keys and place.distance_m(area) < 2 * area.radius_m)
        if twin := next(twins, None):
            twin.kind = kind
            twin.names += [name, *others]
        else:
            lacking.append(area)
    return lacking
