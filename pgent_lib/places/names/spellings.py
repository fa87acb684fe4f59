"""The few words that names are written with in more than one way, and those that introduce a place."""

# Each line is one word. Translations share a line, because visitors translate the generic part of a name.
_SAME = """
    street st str saint sant san sankt calle carrer rue strasse straße rua ul ulica улица ул jalan jl sokak sk
    avenue ave av avda avinguda avenida avgda caddesi cad cd проспект пр
    road rd carretera ctra estrada
    boulevard blvd bd bulevar bulvari бульвар
    highway hwy
    parkway pkwy pky
    expressway expy expwy
    turnpike tpke
    causeway cswy
    drive dr doctor
    lane ln
    court ct
    terrace ter terr te
    square sq plaza plaça placa pza plz place pl piazza praça platz площадь пл
    paseo passeig pg pso
    park parc parque parco pk
    garden gardens jardin jardins jardines jardim gdns
    beach bch playa platja praia plage
    market mercat mercado mercato marché mkt
    museum museu museo musée
    palace palau palacio palazzo palais
    cathedral catedral cathédrale cattedrale
    castle castell castillo castello château
    theatre theater teatre teatro
    tower towers torre torres tour turm
    bridge puente pont ponte brücke
    church iglesia església igreja église chiesa kirche
    library biblioteca bibliothèque bibliothek
    restaurant restaurante ristorante
    cafe caffe
    foundation fundació fundación fundação fondation fondazione
    institute institut instituto istituto
    school escola escuela école scuola schule
    port puerto
    centre center ctr centro
    station stn sta estació estación estação stazione
    stadium estadi estadio stadio stade
    airport aeroport aeropuerto aeroporto
    international intl internacional
    university univ universitat universidad universidade université
    hospital hosp
    building bldg
    heights hts
    mount mt
    fort ft
    north n
    south s
    east e
    west w
    northeast ne
    northwest nw
    southeast se
    southwest sw
"""
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number // 10 % 10 == 1 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


STANDARD = {word: words[0] for words in map(str.split, _SAME.strip().splitlines()) for word in words}
STANDARD |= {_ordinal(number): str(number) for number in range(1, 400)}
STANDARD |= {word: str(number) for number, word in enumerate(_ORDINALS.split(), 1)}

# A name with one of these standard words is long or wide, whatever the gazetteer's single point and kind say.
_LONG = "street avenue road boulevard highway parkway expressway causeway drive paseo way bridge river 路 街 道"
_WIDE = "park beach airport university campus island bay hills heights downtown estate area county city 区 湖 市"
# Left out of names and posts alike. `amp` is what remains of an escaped &.
_LINKS = "the of and amp de del dels des du da das dos di della la las les le el los els der van von"
# They stand before the name of the place where someone is.
_CUES = "at in near outside inside from en a al em no na à au aux bei im am auf op på w в на у ở tại في 在 于 於"
LONG, WIDE, LINKS, CUES = map(str.split, (_LONG, _WIDE, _LINKS, _CUES))
