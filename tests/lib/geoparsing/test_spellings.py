"""Names as people write them, through the geoparser and through the ranker's matcher. The sentences are made up."""

import polars as pl
import pytest

from pgent_lib.geoparsing.city.name_matcher import name_matcher_for
from pgent_lib.geoparsing.geoparser import Geoparser

CITIES = {  # a point, and places with their kinds and a text that names each
    (53.48, -2.24): [
        ("Ancoats", "neighbourhood", "Ancoats' canal has burst its banks"),
        ("Didsbury", "neighbourhood", "Didsbury’s roads are shut"),
        ("Heaton Park", "park", "Heaton Park's gates open at six"),
        ("St. Mary's Hospital", "hospital", "stuck outside St Mary Hospital"),
        ("Levenshulme", "neighbourhood", "Levenshulmes market is cancelled"),
    ],
    (48.14, 11.58): [
        ("Leopoldstraße", "street", "Stau auf der Leopoldstrasse"),
        ("Lindwurmstraße", "street", "Feuer in der Lindwurmstr. 40"),
        ("Maximilianstraße", "street", "Demo in der Maximilian Straße"),
        ("Dachauer Straße", "street", "Sperrung der Dachauerstraße"),
        ("Gärtnerplatz", "street", "treffen uns am Gaertnerplatz"),
        ("Fröttmaning", "neighbourhood", "bin jetzt in Froettmaning"),
        ("Odeonsplatz", "street", "viele Leute am Odeons Platz"),
    ],
    (41.04, 28.99): [
        ("Üsküdar", "neighbourhood", "üsküdarda trafik çok kötü"),
        ("Taksim", "neighbourhood", "bu akşam taksimde buluşalım"),
        ("Şişli", "neighbourhood", "ŞİŞLİ'DE ELEKTRİK YOK"),
        ("Bakırköy", "neighbourhood", "bakırköy'e gidiyorum"),
        ("Beyoğlu", "neighbourhood", "Beyoğlunda yangın çıktı"),
        ("Eminönü", "neighbourhood", "Eminönü'nden vapura bindik"),
        ("Galata Kulesi", "venue", "Galata Kulesi'ndeyim"),
    ],
    (60.17, 24.94): [
        ("Kallio", "neighbourhood", "asun nyt Kalliossa"),
        ("Kamppi", "neighbourhood", "nähdään Kampissa kuudelta"),
        ("Ruoholahti", "neighbourhood", "sähköt poikki Ruoholahdessa"),
        ("Mannerheimintie", "street", "kolari Mannerheimintiellä"),
        ("Aleksanterinkatu", "street", "paljon väkeä Aleksanterinkadulla"),
        ("Kauppatori", "street", "menen huomenna Kauppatorille"),
        ("Töölö", "neighbourhood", "töölössä sataa lunta"),
        ("Pasila", "neighbourhood", "juna jäi Pasilaan"),
    ],
    (59.93, 30.33): [
        ("Невский проспект", "street", "авария на Невском проспекте"),
        ("Дворцовая площадь", "street", "концерт на Дворцовой площади"),
        ("Садовая улица", "street", "пожар на Садовой ул."),
        ("Купчино", "neighbourhood", "живу в купчине"),
        ("Эрмитаж", "venue", "были в Эрмитаже весь день"),
        ("Озерки", "neighbourhood", "в Озерках нет воды"),
        ("Фонтанка", "water", "гуляли по Фонтанке"),
    ],
    (30.05, 31.24): [
        ("المعادي", "neighbourhood", "الكهرباء مقطوعة بالمعادي"),
        ("المهندسين", "neighbourhood", "نازل للمهندسين دلوقتي"),
        ("ميدان رمسيس", "street", "حادث بميدان رمسيس"),
        ("كوبري ٦ أكتوبر", "street", "زحمة على كوبري 6 اكتوبر"),
        ("شبرا", "neighbourhood", "المطر شديد وشبرا غرقت"),
    ],
    (34.69, 135.5): [
        ("難波", "neighbourhood", "明日難波で飲もう"),
        ("梅田駅", "station", "梅田駅すごく混んでる"),
        ("道頓堀", "street", "道頓堀たこ焼きおいしい"),
        ("ユニバーサルシティ", "station", "ﾕﾆﾊﾞｰｻﾙｼﾃｨついた"),
        ("桃ヶ池", "park", "桃ケ池を散歩した"),
        ("心斎橋", "neighbourhood", "心斎橋なう"),
    ],
    (31.23, 121.47): [
        ("外滩", "neighbourhood", "晚上外滩风很大"),
        ("陆家嘴", "neighbourhood", "陆家嘴又堵车了"),
        ("豫园", "park", "周末带孩子去豫园"),
        ("人民广场", "street", "人民广场今天有活动"),
    ],
    (37.56, 126.98): [("이태원", "neighbourhood", "이태원에서 저녁 먹자")],
}
EVERYDAY = {
    "Office": "back at the office today",
    "Monument": "a monument to bad planning",
    "Time": "Time to go to bed",
    "Temple": "my temple is throbbing",
    "Boots": "new boots for the winter",
    "Victory": "what a victory that was",
    "Мир": "весь мир об этом говорит",
    "Ev": "bugün ev çok soğuk",
}
CASES = [(point, *place) for point, places in CITIES.items() for place in places]


def gazetteer(rows):
    spread = [(name, kind, lat + n / 1000, lon) for n, ((lat, lon), name, kind, _) in enumerate(rows)]
    return pl.DataFrame(spread, ["name", "kind", "lat", "lon"], orient="row")


@pytest.fixture(scope="module")
def geoparser():
    return Geoparser(places=gazetteer([*CASES, *(((53.4, -2.2), name, "shop", "") for name in EVERYDAY)]))


@pytest.mark.parametrize(("name", "text"), [(name, text) for _, name, _, text in CASES])
def test_a_name_is_a_mention_however_it_is_spelled(geoparser, name, text):
    found = geoparser.find(pl.Series([text]))
    assert found.filter(pl.col("confidence") >= 0.3)["name"].to_list() == [name], found["name", "confidence"].rows()


@pytest.mark.parametrize("text", EVERYDAY.values())
def test_an_everyday_word_is_not_the_shop_of_that_name(geoparser, text):
    assert (geoparser.find(pl.Series([text]))["confidence"] < 0.5).all()


@pytest.mark.parametrize("point", CITIES)
def test_the_ranker_reads_the_same_spellings(point):
    rows, (lat, lon) = [case for case in CASES if case[0] == point], point
    matcher = name_matcher_for(gazetteer(rows), (lon - 1, lat - 1, lon + 1, lat + 1))
    found, _ = matcher.match(pl.Series([f"@ {text}" for *_, text in rows]))
    named = set(zip(found["row"], matcher.names_of(found["site"]), strict=True))
    assert {(row, name) for row, (_, name, _, _) in enumerate(rows)} <= named
