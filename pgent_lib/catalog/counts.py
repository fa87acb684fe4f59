"""Areas, and counts of authors by area."""

from dataclasses import replace

from pgent_lib.catalog.table import Column, Table, edges, published

H3 = "h3:"  # and a resolution, in the place of a file
WORLD, UNITS = "world:", ("country", "region", "town")  # the built-in gazetteer's own areas, as `world:town`
# The three places of a post, and what the authors who are counted for an area by each did. None stands for another.
AUTHORS_WHO = {
    "written": "were there",
    "mentioned": "wrote about it",
    "profile": "say in their profile that they live there",
}

AREA_SET = Column("area_set", "VARCHAR", "The areas: a file's name, `h3:RESOLUTION`, `world:UNIT` or the user's name.")
NAME = Column("name", "VARCHAR", "The series: one kind of place, set of areas, period, topic and list of labels.")
OF = Column(
    "of",
    "VARCHAR",
    f"What an area's authors did. {' '.join(f'`{of}`: they {did}.' for of, did in AUTHORS_WHO.items())}",
)
SERIES = Column("series", "VARCHAR", "Hash of what the series counts.")
PERIOD = Column("period", "VARCHAR", "`slot`, `day`, `week` or `all`.")
TOPIC = Column("topic", "VARCHAR", "Only authors who mention it count. NULL: everyone.", nullable=True)
START = Column("start", "TIMESTAMP", "Local start of the period.")
UNTIL = Column("until", "TIMESTAMP", "Local end of the period, excluded.")
PARTIAL = Column("partial", "BOOLEAN", "The dates cover only part of the period.")
EPSILON = Column("epsilon", "DOUBLE", "Privacy loss of the whole release that the period belongs to.")
SENSITIVITY = Column("sensitivity", "DOUBLE", "The most that one author adds to all of that release's `measured`.")
OUTLINE = (
    Column("area", "VARCHAR", "The area's name."),
    Column("shape", "BLOB", "Its outline, or a point if it has none, as WKB in degrees. Of two, the smaller counts."),
)
PLACE_ID = Column("place_id", "VARCHAR", "Its id, if it is a unit of the built-in gazetteer.", nullable=True)
AREA = Column("area", "VARCHAR", "The area's name. NULL: the authors who are in none of the areas.", nullable=True)
ESTIMATES = (
    Column("authors", "DOUBLE", "The best estimate. An author counts once, spread over their posts.", within=(0, 1e12)),
    Column("located", "DOUBLE", "The part that rests on evidence about them. All of it, unless `of` is `written`."),
    Column("low", "DOUBLE", "Lower end of the 90% interval for `authors`."),
    Column("high", "DOUBLE", "Its upper end."),
    Column("baseline", "DOUBLE", "The median of `located` in like periods. NULL without any.", nullable=True),
    Column("change", "DOUBLE", "`located` less `baseline`.", nullable=True),
    Column("change_score", "DOUBLE", "The change in standard deviations. Beyond 4 it stands out.", nullable=True),
)
# These are NULL unless an option or the areas call for them.
OPTIONAL = (
    Column("label", "VARCHAR", "With labels: the one that the row counts.", nullable=True),
    Column("share", "DOUBLE", "With a topic or labels: `authors` over `everyone`.", nullable=True, within=(0, 1)),
    Column("share_low", "DOUBLE", "Lower end of its 90% interval.", nullable=True),
    Column("share_high", "DOUBLE", "Its upper end.", nullable=True),
    Column("everyone", "DOUBLE", "With a topic or labels: all the area's authors in the period.", nullable=True),
    Column("rate", "DOUBLE", "With `per`: `authors` for each thousand of the area's number.", nullable=True),
    Column("with_enclosed", "DOUBLE", "Of an area that encloses others: its `authors` and theirs.", nullable=True),
    Column("coarser", "DOUBLE", "For area NULL: those of its authors who name only places larger than an area.", True),
)
OPTIONS = (
    Column("label_column", "VARCHAR", "The column that the labels came from.", nullable=True),
    Column("per", "VARCHAR", "The column of the areas' file that `rate` divides by.", nullable=True),
)
_NOISY = (
    Column("measured", "DOUBLE", "The noisy sum of located authors' capped weights. For area NULL, of all the others."),
    Column("standard_error", "DOUBLE", "Standard error of `measured`, from the noise alone."),
    Column("within_noise", "BOOLEAN", "Noise could explain `measured` on a map of so many areas."),
)

AREAS = Table(
    "warehouse",
    "areas",
    "The sets of areas that were counted by.",
    (AREA_SET, *OUTLINE, Column("numbers", "VARCHAR", "Its columns of numbers, as JSON.", nullable=True), PLACE_ID),
    key=("area_set", "area"),
    is_derived=False,
)

COUNTS = Table(
    "warehouse",
    "counts",
    "Authors who were in, wrote about or say that they live in each area, by the latest `pgent counts`. Private.",
    (AREA, START, *ESTIMATES, UNTIL, PERIOD, TOPIC, AREA_SET, PARTIAL, OF, *OPTIONAL, *OPTIONS),
    key=("start", "label", "area"),
)

# The ledger holds counts and crowd maps alike. The public file shows those on a grid as heatmaps.
_GRID = (*edges("a crowd or topic map", nullable=True), Column("cells", "INTEGER", "Its cells along a side.", True))
RELEASED_PERIODS = Table(
    "ledger",
    "count_releases",
    "The terms of each released period of counts. Its numbers are in area_counts.",
    (
        *(NAME, START, UNTIL, PERIOD, TOPIC, AREA_SET, SERIES, EPSILON, SENSITIVITY, PARTIAL, OF, *OPTIONS),
        Column("region", "VARCHAR", "The region that names were read for, with `; ` between its parts.", nullable=True),
        Column("release", "INTEGER", "Number of the release. Its periods share one epsilon."),
        Column("posted", "DOUBLE", "The estimate of all who posted in the period, from the noisy sums."),
        *_GRID,
    ),
    key=("series", "start"),
)

RELEASED_SHAPES = Table(
    "ledger",
    "area_shapes",
    "The areas of each released series of counts.",
    (NAME, *OUTLINE, PLACE_ID, SERIES, *edges("the area")),
    key=("series", "area"),
)

_REST = (
    Column("rest_measured", "DOUBLE", "`measured` of the authors who are off the topic or unlabelled.", nullable=True),
    Column("rest_cap_factor", "DOUBLE", "Their `cap_factor`.", nullable=True),
)
RELEASED_COUNTS = Table(
    "ledger",
    "area_counts",
    "Differentially private counts of authors by area, period and label. `of` in count_releases says whether they "
    "were there, wrote about it or say that they live there.",
    (
        *(NAME, AREA, START, *ESTIMATES, *_NOISY, EPSILON, SENSITIVITY, *OPTIONAL),
        Column("cap_factor", "DOUBLE", "The period's weight over what the cap left of it, as estimated."),
        *(SERIES, *_REST),
    ),
    key=("series", "start", "label", "area"),
)

_NO_GRID = f"series IN (SELECT series FROM {RELEASED_PERIODS} WHERE cells IS NULL)"
COUNT_RELEASES = published(RELEASED_PERIODS, ("name", "start"), _NO_GRID, _GRID)
AREA_SHAPES = published(RELEASED_SHAPES, ("name", "area"), _NO_GRID, RELEASED_SHAPES.columns[4:])
AREA_COUNTS = published(RELEASED_COUNTS, ("name", "start", "label", "area"), _NO_GRID, (SERIES, *_REST))

# What version 0.2.0 released, in its own columns. Its prior and its ranker used geotags without noise.
_OLD_EPSILON = replace(EPSILON, description="Privacy loss of each author in this period, geotags aside.")
_WITHDRAWN = (
    Table(
        "ledger",
        "withdrawn_area_counts",
        "The counts that version 0.2.0 released, as they were. They can show single geotags: do not publish them.",
        (NAME, AREA, START, *ESTIMATES, *_NOISY, _OLD_EPSILON),
        key=("name", "start", "area"),
    ),
    Table(
        "ledger",
        "withdrawn_count_releases",
        "Their periods.",
        (
            *(NAME, START, UNTIL, PERIOD, TOPIC, AREA_SET, SERIES, _OLD_EPSILON),
            Column("released_share", "DOUBLE", "Share of those who posted who could pay."),
            Column("unplaced", "DOUBLE", "Noisy sum of the authors without evidence."),
        ),
        key=("name", "start"),
    ),
    Table("ledger", "withdrawn_area_shapes", "Their areas.", (NAME, *OUTLINE), key=("name", "area")),
)
WITHDRAWN = (*_WITHDRAWN, *(replace(published(table, table.key), database="restricted") for table in _WITHDRAWN))

TABLES = (AREAS, COUNTS, RELEASED_PERIODS, RELEASED_SHAPES, RELEASED_COUNTS, COUNT_RELEASES, AREA_SHAPES, AREA_COUNTS)
