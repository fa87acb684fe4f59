"""One budget for each person, whichever id an export gives them."""

import polars as pl

from pgent_assets.home.recovery import recover
from pgent_assets.home.store import Store
from pgent_lib.catalog.table import MICRO
from pgent_lib.privacy.budget import by_week

_HANDLES = "SELECT DISTINCT user_id, plain(user_name) AS alias FROM posts WHERE is_handle(user_name)"
_IDS = "SELECT user_id FROM posts UNION SELECT user_id FROM readings UNION SELECT user_id FROM ledger.charges"


def link(store: Store, ids: pl.DataFrame) -> None:
    """Record that each `old_id` and `new_id` are one person, if either was ever charged."""
    pairs = """SELECT new_id, plain(old_id) FROM ids WHERE EXISTS (FROM ledger.charges WHERE user_id = old_id)
        OR EXISTS (FROM ledger.charges WHERE user_id = new_id) OR plain(old_id) IN (SELECT alias FROM ledger.aliases)
        EXCEPT FROM ledger.aliases"""
    if len(ids) and store.value(f"SELECT count(*) FROM ({pairs})", ids=ids):
        with store.ledger_transaction():
            store.execute(f"INSERT INTO ledger.aliases {pairs}", ids=ids)
        recover(store)


def remember_handles(store: Store) -> None:
    """Copy the handles of charged people to the ledger, in the transaction that charges them."""
    store.execute(
        f"""INSERT INTO ledger.aliases FROM ({_HANDLES}) SEMI JOIN ledger.charges USING (user_id)
        EXCEPT FROM ledger.aliases"""
    )


def shared(store: Store) -> pl.DataFrame:
    """The `account` of each `user_id` that shares one. Everyone else's account is their id."""
    pairs = _pairs(store)
    ids = pl.concat(pairs.get_columns()).unique().sort()
    if ids.is_empty():
        return pl.DataFrame({"user_id": ids, "account": ids})
    from scipy.sparse import coo_array, csgraph

    links = coo_array(([1] * len(pairs), [ids.search_sorted(names) for names in pairs]), (len(ids),) * 2)
    person = pl.Series(csgraph.connected_components(links, directed=False)[1])
    return pl.DataFrame({"user_id": ids, "person": person}).select(
        "user_id", account=pl.first("user_id").over("person")
    )


def paired(store: Store) -> pl.DataFrame:
    """As `shared`, but only of ids that match one to one. Otherwise one post's name could join many authors."""
    pairs = _pairs(store).filter(pl.col("user_id").is_unique()).filter(pl.col("alias").is_unique())
    return pairs.select(account="user_id", user_id="alias")


def _pairs(store: Store) -> pl.DataFrame:
    """Each `user_id`, with each `alias` of theirs that is in use as an id too."""
    pairs = store.frame(f"{_HANDLES} UNION FROM ledger.aliases")
    if pairs.is_empty():
        return pairs
    return store.frame(
        f"""SELECT pairs.user_id, other.user_id AS alias FROM pairs
        JOIN ({_IDS}) AS other ON plain(other.user_id) = alias AND other.user_id != pairs.user_id""",
        pairs=pairs,
    )


def with_account(rows: pl.DataFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    if accounts.is_empty():
        return rows.with_columns(account="user_id")
    return rows.join(accounts, "user_id", "left", maintain_order="left").with_columns(pl.coalesce("account", "user_id"))


def charges(store: Store) -> pl.DataFrame:
    """What each `account` was charged, by `week` and `weeks`."""
    rows = store.frame("SELECT user_id, week, weeks, sum(cost)::BIGINT AS cost FROM ledger.charges GROUP BY ALL")
    return with_account(rows, shared(store) if len(rows) else rows).drop("user_id")


def weekly(charges: pl.DataFrame) -> pl.DataFrame:
    return by_week(charges).group_by("account", "week").agg(pl.sum("cost"))


def most(charges: pl.DataFrame, *key: str) -> float:
    """The highest epsilon that was charged to one value of the key."""
    return (charges.group_by(key).agg(pl.sum("cost")).select(pl.max("cost")).item() or 0) / MICRO
