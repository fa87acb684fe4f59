"""How a table is declared. Its DDL, comments, checks, Polars and Dagster schemas and manual page come from this."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl

Database = Literal["warehouse", "ledger", "restricted", "public"]
EDGES = ["west", "south", "east", "north"]
MICRO = 1_000_000  # epsilon is stored in whole millionths, so that sums are exact


def quoted(text: str) -> str:
    """A SQL string literal, for the statements that take no parameters (ATTACH, COMMENT, COPY)."""
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str
    nullable: bool = False
    within: tuple[float, float] | None = None


def polars_schema(*columns: Column) -> "pl.Schema":
    import polars as pl  # `pgent status` reads the catalog without it

    types: dict[str, pl.DataType] = {
        "VARCHAR": pl.String(),
        "BOOLEAN": pl.Boolean(),
        "INTEGER": pl.Int32(),
        "BIGINT": pl.Int64(),
        "FLOAT": pl.Float32(),
        "DOUBLE": pl.Float64(),
        "BLOB": pl.Binary(),
        "TIMESTAMP": pl.Datetime("us"),
        "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
    }
    types |= {f"{name}[]": pl.List(item) for name, item in types.items()}
    return pl.Schema({column.name: types[column.type] for column in columns})


@dataclass(frozen=True)
class Table:
    """`source` is the query behind a view, or the query over the ledger that fills a released table."""

    database: Database
    name: str
    description: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    source: str | None = None
    is_view: bool = False
    uncompressed: tuple[str, ...] = ()  # columns whose compression would cost more time than it is worth
    is_derived: bool = True  # from posts, so a withdrawal drops its rows. False for inputs, and for mere figures

    def __str__(self) -> str:
        return f"{self.database}.{self.name}"

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def is_personal(self) -> bool:
        """Whether its rows name posts or people."""
        return bool({"post_id", "user_id"} & set(self.names))

    def schema(self, *, without: tuple[str, ...] = ()) -> "pl.Schema":
        return polars_schema(*(column for column in self.columns if column.name not in without))

    def completed(self, rows: "pl.DataFrame") -> "pl.DataFrame":
        """The rows with exactly the table's columns. Those that they lack are null."""
        named = rows.match_to_schema(
            {name: rows.schema.get(name, dtype) for name, dtype in self.schema().items()},
            missing_columns="insert",
            extra_columns="ignore",
        )
        return named.cast(self.schema())

    def ddl(self, *, with_comments: bool = True) -> str:
        """Statements for the current database. Keys are checked, not indexed: an index slows bulk writes."""
        if self.is_view:
            kind, body = "VIEW", f"({', '.join(self.names)}) AS {self.source}"
        else:
            storage = dict.fromkeys(self.uncompressed, " USING COMPRESSION uncompressed")
            columns = (
                f'"{c.name}" {c.type}{"" if c.nullable else " NOT NULL"}{storage.get(c.name, "")}' for c in self.columns
            )
            kind, body = "TABLE", f"({', '.join(columns)})"
        comments = [f"COMMENT ON {kind} {self.name} IS {quoted(self.description)}"]
        comments += (f'COMMENT ON COLUMN {self.name}."{c.name}" IS {quoted(c.description)}' for c in self.columns)
        return "; ".join([f"CREATE {kind} {self.name} {body}", *(comments if with_comments else ())])

    def rules(self) -> dict[str, str]:
        """For each rule, the SQL aggregate that counts the rows that break it."""
        rules = {
            f"{c.name} outside {c.within[0]} to {c.within[1]}": (
                f'count(*) FILTER ("{c.name}" NOT BETWEEN {c.within[0]} AND {c.within[1]})'
            )
            for c in self.columns
            if c.within
        }
        if self.key:
            key = ", ".join(self.key)
            rules[f"repeated {key}"] = f"count(*) - count(DISTINCT ({key}))"
        return rules


SLOT = Column("slot", "TIMESTAMP", "Local start of the four-hour slot.")
WEEK = Column("week", "TIMESTAMP", "Local start of the week: Monday 02:00.")
POST_ID = Column("post_id", "VARCHAR", "The post's id, exactly as in its source.")
USER_ID = Column("user_id", "VARCHAR", "The author's id, exactly as in its source.")


def position(of: str, *, nullable: bool = False) -> tuple[Column, Column]:
    return (
        Column("lat", "DOUBLE", f"Latitude of {of}.", nullable, (-90, 90)),
        Column("lon", "DOUBLE", f"Longitude of {of}.", nullable, (-180, 180)),
    )


def edges(of: str, *, nullable: bool = False) -> tuple[Column, ...]:
    return tuple(Column(edge, "DOUBLE", f"The {edge} edge of {of}, in degrees.", nullable) for edge in EDGES)


def published(table: Table, key: tuple[str, ...], where: str = "true", without: tuple[Column, ...] = ()) -> Table:
    """The public file's copy of a table of the ledger."""
    columns = tuple(column for column in table.columns if column not in without)
    names = ", ".join(f'"{column.name}"' for column in columns)
    source = f"SELECT {names} FROM {table} WHERE {where} ORDER BY {', '.join(key)}"
    return replace(table, database="public", columns=columns, key=key, source=source)


def meta(database: Database) -> Table:
    columns = Column("key", "VARCHAR", "Name of the fact."), Column("value", "VARCHAR", "Its value.")
    return Table(
        database, "meta", "Facts about this file, such as `format_version`.", columns, ("key",), is_derived=False
    )


def progress(database: Database) -> Table:
    columns = (
        Column("asset", "VARCHAR", "Name of the stage."),
        SLOT,
        Column("fingerprint", "VARCHAR", "Hash of the code version, settings and inputs. Dagster's data version."),
    )
    return Table(database, "progress", "The slots that each stage has finished.", columns, ("asset", "slot"))
