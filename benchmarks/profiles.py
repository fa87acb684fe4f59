"""Compare the reading of profiles' locations with the package `carmen`, on made-up strings.

    python benchmarks/profiles.py

The strings were written by a model, in the ways that people fill in that field. They show which forms each tool reads,
and are no sample of real profiles. Needs `carmen`, which P-GENT itself does not use.
"""

import math
import warnings

import carmen
import polars as pl

from pgent_lib.catalog.mentions import SURE
from pgent_lib.geoparsing.geoparser import Geoparser

RIGHT_KM = 161
# For each form, strings with the point of the finest place that they name.
TOWNS = {
    "Town, state or country": """Tulsa, OK 36.15 -95.99|Salem, Oregon 44.94 -123.04|Leeds, England 53.80 -1.55|
        Pune, India 18.52 73.86|Cairns, Queensland -16.92 145.77|Abuja, Nigeria 9.06 7.49|Halifax, NS 44.65 -63.57|
        Lyon, France 45.76 4.84|Springfield, MO 37.21 -93.29|Cebu City, Philippines 10.32 123.89|
        Athens, GA 33.96 -83.38|Córdoba, Argentina -31.42 -64.18|Durban, South Africa -29.86 31.02|
        London, Ontario 42.98 -81.25|Cork, Ireland 51.90 -8.47""",
    "A town alone": """Chicago 41.88 -87.63|manchester 53.48 -2.24|NAIROBI -1.29 36.82|Seattle 47.61 -122.33|
        Glasgow 55.86 -4.25|toronto 43.65 -79.38|Lahore 31.55 74.34|Auckland -36.85 174.76|Bandung -6.92 107.61|
        Rotterdam 51.92 4.48|Accra 5.56 -0.20|Denver 39.74 -104.99|Bristol 51.45 -2.59|Medellín 6.25 -75.56|
        Kathmandu 27.70 85.32""",
    "A small town": """Marfa, TX 30.31 -104.02|Ullapool, Scotland 57.90 -5.16|Kaikoura -42.40 173.68|
        Ely, Minnesota 47.90 -91.87|Amatrice 42.63 13.29|Mallacoota, VIC -37.56 149.75|Bethel, AK 60.79 -161.76|
        Munnar, Kerala 10.09 77.06|Hebden Bridge 53.74 -2.01|Tofino, BC 49.15 -125.90""",
    "Short or informal": """NYC 40.71 -74.01|philly 39.95 -75.17|ATL 33.75 -84.39|SF 37.77 -122.42|DC 38.90 -77.04|
        austin tx 30.27 -97.74|CDMX 19.43 -99.13|NOLA 29.95 -90.07|H-Town 29.76 -95.36|Vegas 36.17 -115.14|
        Joburg -26.20 28.04|the 305 25.77 -80.19|Chi-town 41.88 -87.63|Bay Area 37.77 -122.27|Brum 52.48 -1.90""",
    "Among other words": """📍Boston 42.36 -71.06|living in Berlin 52.52 13.41|Sydney 🇦🇺 -33.87 151.21|
        sunny San Diego 32.72 -117.16|Dublin baby! 53.33 -6.25|South London 51.45 -0.10|Based in Lisbon 38.72 -9.14|
        Greater Detroit area 42.33 -83.05|Mumbai ❤️ 19.07 72.88|just outside Nashville 36.17 -86.78|
        Proudly from Cape Town -33.93 18.42|Edinburgh (mostly) 55.95 -3.19""",
    "Another language": """東京 35.69 139.69|Москва 55.75 37.62|القاهرة 30.06 31.25|München 48.14 11.58|
        서울 37.57 126.98|İstanbul, Türkiye 41.01 28.95|São Paulo, Brasil -23.55 -46.63|北京 39.91 116.40|
        Αθήνα 37.98 23.73|
        Ciudad de México 19.43 -99.13|Санкт-Петербург, Россия 59.94 30.31|大阪府 34.69 135.50|Milano, Italia 45.46 9.19|
        الرياض 24.69 46.72|กรุงเทพมหานคร 13.75 100.50""",
}
NOWHERE = """Worldwide|Earth|everywhere|in my head|Hogwarts|she/her|Home|the moon|Narnia|your heart|online|Paradise|
    somewhere over the rainbow|Global|on the road|Hell|Middle Earth|Neverland|behind you|Wonderland|planet earth|
    at work|en mi casa|here and there|Gotham City"""


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split("|")]


def is_right(found: tuple[float, float] | None, lat: float, lon: float) -> bool:
    return bool(found and 111 * math.hypot(found[0] - lat, (found[1] - lon) * math.cos(math.radians(lat))) <= RIGHT_KM)


def main() -> None:
    warnings.simplefilter("ignore")
    resolver, parser = carmen.get_resolver(order=["profile"]), Geoparser()
    resolver.load_locations()

    def by_carmen(text: str) -> tuple[float, float] | None:
        found = resolver.resolve_tweet({"user": {"location": text}})
        return found and (found[1].latitude, found[1].longitude)

    def by_pgent(text: str) -> tuple[float, float] | None:
        found = parser.find(pl.Series([text]), profiles=True).filter(pl.col("confidence") >= SURE).drop_nulls("lat")
        return found["lat", "lon"].row(0) if len(found) else None

    print(f"{'Right, of':<32}P-GENT  carmen")
    for form, text in TOWNS.items():
        cases = [item.rsplit(" ", 2) for item in items(text)]
        right = [
            sum(is_right(read(it), float(lat), float(lon)) for it, lat, lon in cases) for read in (by_pgent, by_carmen)
        ]
        print(f"{form:<26}{len(cases):>4}{right[0]:>8}{right[1]:>8}")
    right = [sum(read(it) is None for it in items(NOWHERE)) for read in (by_pgent, by_carmen)]
    print(f"{'No place':<26}{len(items(NOWHERE)):>4}{right[0]:>8}{right[1]:>8}")


if __name__ == "__main__":
    main()
