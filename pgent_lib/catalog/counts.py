"""Areas, and counts of authors by area."""

from dataclasses import replace

from pgent_lib.catalog.table import Column, Table

H3 = "h3:"  # and a resolution, in the place of a file

AREA_SET = Column("area_set", "VARCHAR", "The set of areas: a file's name, `h3:RESOLUTION` or a name the user gave.")
NAME = Column("name", "VARCHAR", "The series: one set of areas, one length of period and one topic.")
PERIOD = Column("period", "VARCHAR", "`slot`, `day`, `week` or `all`.")
TOPIC = Column("topic", "VARCHAR", "Only authors who mention one of these words count. NULL: everyone.", nullable=True)
START = Column("start", "TIMESTAMP", "Local start of the period.")
UNTIL = Column("until", "TIMESTAMP", "Local end of the period, excluded.")
EPSILON = Column("epsilon", "DOUBLE", "Privacy loss of each author in this period.")
OUTLINE = (
    Column("area", "VARCHAR", "The area's name."),
    Column("shape", "BLOB", "Its outline, as WKB in degrees. Where areas overlap, the smallest takes the authors."),
)
AREA = Column("area", "VARCHAR", "The area's name. NULL: the authors who are in none of the areas.", nullable=True)
ESTIMATES = (
    Column("authors", "DOUBLE", "The best estimate. An author counts once, spread over their posts.", within=(0, 1e12)),
    Column("located", "DOUBLE", "The part of it that rests on evidence about those authors. The rest is a prior."),
    Column("low", "DOUBLE", "Lower end of the 90% interval for `authors`."),
    Column("high", "DOUBLE", "Its upper end."),
    Column("baseline", "DOUBLE", "The median of `located` in like periods. NULL without any.", nullable=True),
    Column("change", "DOUBLE", "`located` less `baseline`.", nullable=True),
    Column("change_score", "DOUBLE", "The change in standard deviations. Beyond 4 it stands out.", nullable=True),
)

AREAS = Table(
    "warehouse",
    "areas",
    "The sets of areas that were counted by.",
    (AREA_SET, *OUTLINE),
    key=("area_set", "area"),
    is_derived=False,
)

COUNTS = Table(
    "warehouse",
    "counts",
    "Authors by area and period, as the latest `pgent counts` found them. Private: never hand it out.",
    (AREA, START, *ESTIMATES, UNTIL, PERIOD, TOPIC, AREA_SET),
    key=("start", "area"),
)

RELEASED_PERIODS = Table(
    "ledger",
    "count_releases",
    "The terms of each released period of counts. Its numbers are in area_counts.",
    (
        NAME,
        START,
        UNTIL,
        PERIOD,
        TOPIC,
        AREA_SET,
        Column("series", "VARCHAR", "Hash of the areas, the length of period and the topic."),
        EPSILON,
        Column("released_share", "DOUBLE", "Share of those who posted who could pay. `authors` makes up for the rest."),
        Column("unplaced", "DOUBLE", "Noisy sum of the authors without evidence, whom `authors` spreads by a prior."),
    ),
    key=("name", "start"),
)

RELEASED_SHAPES = Table(
    "ledger", "area_shapes", "The areas of each released series of counts.", (NAME, *OUTLINE), key=("name", "area")
)

RELEASED_COUNTS = Table(
    "ledger",
    "area_counts",
    "Differentially private counts of authors by area and period.",
    (
        NAME,
        AREA,
        START,
        *ESTIMATES,
        Column("measured", "DOUBLE", "The noisy sum of located authors, as drawn. For area NULL, of all the others."),
        Column("standard_error", "DOUBLE", "Standard error of `measured`, from the noise alone."),
        Column("within_noise", "BOOLEAN", "`measured` is under three standard errors, so `authors` is mostly a prior."),
        EPSILON,
    ),
    key=("name", "start", "area"),
)

COUNT_RELEASES, AREA_SHAPES, AREA_COUNTS = (
    replace(table, database="public", source=f"FROM {table} ORDER BY {', '.join(table.key)}")
    for table in (RELEASED_PERIODS, RELEASED_SHAPES, RELEASED_COUNTS)
)

TABLES = (AREAS, COUNTS, RELEASED_PERIODS, RELEASED_SHAPES, RELEASED_COUNTS, COUNT_RELEASES, AREA_SHAPES, AREA_COUNTS)
