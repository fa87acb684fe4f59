"""The unpartitioned assets, and whether each is up to date. Raise `code_version` when a result changes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from pgent_assets.home.store import Store
from pgent_assets.planning.stages import (
    GEOCODES,
    MENTIONS,
    NOT_PLACES,
    STAGES,
    Product,
    Stage,
    Versions,
    reads_gazetteer,
)
from pgent_lib.catalog import evaluation
from pgent_lib.catalog.table import Table
from pgent_lib.core.hashing import fingerprint_of

if TYPE_CHECKING:
    import polars as pl

State = Literal["done", "stale", "missing"]

EVENTS = Product("events", "4", (NOT_PLACES, GEOCODES), ("events", "matching"), gazetteer=True)
COUNTS = Product("counts", "2", (NOT_PLACES, GEOCODES, MENTIONS), ("counts",), gazetteer=True, needs_city=False)
# The graph shows all that counts may read. The stored ones have read only what their `of` needs.
_COUNTS_OF_POSITIONS = replace(COUNTS, upstream=(NOT_PLACES, GEOCODES))
_COUNTS_OF_NAMES = replace(COUNTS, upstream=(MENTIONS,))
_OF_A_CITY = tuple(stage for stage in STAGES if stage.needs_city)
EVALUATION = Product(
    "evaluation", "2", gazetteer=True, reruns=_OF_A_CITY, also=tuple(t.name for t in evaluation.TABLES[1:])
)
REPORT = Product(
    "report",
    "1",
    (GEOCODES, MENTIONS, EVENTS, COUNTS, EVALUATION),
    ("report",),
    gazetteer=True,
    ledger=True,
    needs_city=False,
)
PRODUCTS = (NOT_PLACES, EVENTS, COUNTS, EVALUATION, REPORT)


def save(store: Store, product: Product, rows: Mapping[Table, "pl.DataFrame"], **facts: str) -> None:
    """Replace the product's tables and facts in `meta`, and mark it as up to date, in one transaction."""
    with store.transaction():
        for table, frame in rows.items():
            store.execute(f"DELETE FROM {table}")
            store.insert(table, frame)
        for key, value in (facts | {f"{product.name}_fingerprint": fingerprint(store, product)}).items():
            store.set_meta("warehouse", key, value)


def recorded(store: Store, product: Product) -> str | None:
    return store.meta("warehouse", f"{product.name}_fingerprint")


def state(store: Store, product: Product) -> State:
    made_from = recorded(store, product)
    return "missing" if not made_from else "done" if made_from == fingerprint(store, product) else "stale"


def fingerprint(store: Store, product: Product) -> str:
    if product is COUNTS:
        of_names = store.rows("FROM (SELECT of FROM counts LIMIT 1) WHERE of != 'written'")
        product = _COUNTS_OF_NAMES if of_names else _COUNTS_OF_POSITIONS
    ((posts, geotags),) = store.remembered("SELECT sum(posts_digest), sum(geotags_digest) FROM slot_inputs")
    return fingerprint_of(
        Versions(store.settings)[product],
        geotags if product.geotags_only else posts,
        reads_gazetteer(product) and store.meta("warehouse", "places_digest"),
        product.ledger and store.revision("ledger"),
        [contents(store, upstream) for upstream in product.upstream],
    )


def contents(store: Store, asset: Stage | Product) -> object:
    """A value that changes whenever the asset's stored rows do."""
    if isinstance(asset, Product):
        return recorded(store, asset)
    sql = f"SELECT asset, sum(hash(fingerprint)) FROM {asset.recorded_in}.progress GROUP BY asset"
    return dict(store.remembered(sql)).get(asset.name)
