"""One budget for each person, whichever id an export gives them."""

import polars as pl

from pgent_assets.home.finishing import finish
from pgent_assets.home.store import Store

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
        finish(store)


def remember_handles(store: Store) -> None:
    """Call it in the transaction that charges. The warehouse, which knows the handles now, can be lost."""
    store.execute(
        f"""INSERT INTO ledger.aliases FROM ({_HANDLES}) SEMI JOIN ledger.charges USING (user_id)
        EXCEPT FROM ledger.aliases"""
    )


def shared(store: Store) -> pl.DataFrame:
    """The `account` of each `user_id` that shares one. Everyone else's account is their id."""
    pairs = store.frame(f"{_HANDLES} UNION FROM ledger.aliases")
    if len(pairs):
        pairs = store.frame(
            f"""SELECT pairs.user_id, other.user_id AS alias FROM pairs
            JOIN ({_IDS}) AS other ON plain(other.user_id) = alias AND other.user_id != pairs.user_id""",
            pairs=pairs,
        )
    ids = pl.concat(pairs.get_columns()).unique().sort()
    if ids.is_empty():
        return pl.DataFrame({"user_id": ids, "account": ids})
    from scipy.sparse import coo_array, csgraph

    links = coo_array(([1] * len(pairs), [ids.search_sorted(names) for names in pairs]), (len(ids),) * 2)
    person = pl.Series(csgraph.connected_components(links, directed=False)[1])
    return pl.DataFrame({"user_id": ids, "person": person}).select(
        "user_id", account=pl.first("user_id").over("person")
    )


def with_account(rows: pl.DataFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    if accounts.is_empty():
        return rows.with_columns(account="user_id")
    return rows.join(accounts, on="user_id", how="left").with_columns(account=pl.coalesce("account", "user_id"))
