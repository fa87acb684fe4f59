"""The places that posts name."""

from pgent_lib.catalog.table import POST_ID, SLOT, Column, Table, position

SURE = 0.5  # the confidence from which a mention is shown

MENTIONS = Table(
    "warehouse",
    "mentions",
    "Each place that a post's text or its author's profile names. It does not say where the post was written.",
    (
        POST_ID,
        SLOT,
        Column("field", "VARCHAR", "Where the name stands: `text` or `profile`."),
        Column("start", "INTEGER", "Offset of its first character in that field, in code points."),
        Column("end", "INTEGER", "Offset after its last character."),
        Column("name", "VARCHAR", "The gazetteer's name for the place. If no gazetteer has it, the words as written."),
        Column("kind", "VARCHAR", "A kind of `places`, or `island`, `county`, `country` or `continent`.", True),
        Column("country", "VARCHAR", "Two-letter ISO code of the country that it lies in.", nullable=True),
        *position("the place's label; NULL if no gazetteer has it", nullable=True),
        Column(
            "confidence",
            "DOUBLE",
            "The chance that the words name this place, or any place if no gazetteer has it.",
            within=(0, 1),
        ),
        Column("place_id", "VARCHAR", "The place's id in the built-in gazetteer.", nullable=True),
        Column("town_id", "VARCHAR", "Id of the town that it is, or that is nearest to a street or venue.", True),
        Column("county_id", "VARCHAR", "Id of the county that it is or lies in.", nullable=True),
        Column("region_id", "VARCHAR", "Id of the state or province that it is or lies in.", nullable=True),
        Column("county", "VARCHAR", "That county's name.", nullable=True),
        Column("region", "VARCHAR", "That state's or province's name.", nullable=True),
        Column("continent", "VARCHAR", "Its continent's name.", nullable=True),
    ),
    key=("post_id", "field", "start"),
)

TABLES = (MENTIONS,)
