"""What `pgent evaluate` measures. These tables hold no text, author or position."""

from pgent_lib.catalog.table import Column, Table

WARNING = "evaluation_warning"  # in `meta`: why there are no figures, or why they are rough

METHOD = Column("method", "VARCHAR", "The matcher, baseline or mechanism.")
METRIC = Column("metric", "VARCHAR", "What was measured.")
VALUE = Column("value", "DOUBLE", "The result; NULL where it is undefined.", nullable=True)
POSTS = Column("posts", "INTEGER", "Hidden posts behind the figure.")


def _share(name: str, description: str) -> Column:
    return Column(name, "DOUBLE", description, within=(0, 1))


SCORES = Table(
    "warehouse",
    "evaluation",
    "Accuracy of each method on the home's own geotags, hidden by author and by author-day.",
    (
        METHOD,
        Column(
            "author_group",
            "VARCHAR",
            "`strangers` (with no geotag so far), `returning`, or `all`: both, each weighted by its `share`.",
        ),
        METRIC,
        VALUE,
        Column("low", "DOUBLE", "Lower end of the 95% interval, whose sample is the authors.", nullable=True),
        Column("high", "DOUBLE", "Its upper end.", nullable=True),
        POSTS,
        Column("authors", "INTEGER", "Their authors.", nullable=True),
        Column("share", "DOUBLE", "The group's share of the home's posts to place.", True, (0, 1)),
    ),
    key=("method", "author_group", "metric"),
)

CURVES = Table(
    "warehouse",
    "evaluation_curves",
    "Precision against recall as the confidence threshold moves, for the home's mix of authors.",
    (
        METHOD,
        Column("confidence", "DOUBLE", "The threshold."),
        _share("precision", "Hits among the answers."),
        _share("recall", "Hits among all hidden posts."),
        Column("coverage", "DOUBLE", "Answers among all hidden posts.", True, (0, 1)),
        Column("answers", "INTEGER", "Their number.", nullable=True),
        Column("authors", "INTEGER", "Their authors.", nullable=True),
        Column("low", "DOUBLE", "Lower end of the 95% interval of `precision`.", True, (0, 1)),
        Column("high", "DOUBLE", "Its upper end.", True, (0, 1)),
    ),
)

CALIBRATION = Table(
    "warehouse",
    "evaluation_calibration",
    "How often guesses of each confidence were right.",
    (
        METHOD,
        Column("bin", "INTEGER", "Tenth of the confidence scale, 0 to 9."),
        Column("confidence", "DOUBLE", "Mean confidence in the bin."),
        _share("hit_rate", "Share within 500 m."),
        POSTS,
    ),
    key=("method", "bin"),
)

EXPERIMENTS = Table(
    "warehouse",
    "evaluation_experiments",
    "The paper's experiments: one setting varied at a time.",
    (
        Column("experiment", "VARCHAR", "The setting that varies."),
        METHOD,
        Column("setting", "DOUBLE", "Its value; NULL for none.", nullable=True),
        METRIC,
        VALUE,
    ),
    key=("experiment", "method", "setting", "metric"),
)

TABLES = (SCORES, CURVES, CALIBRATION, EXPERIMENTS)
