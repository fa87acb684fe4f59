"""A seeded walk through all that can befall a home. After every step, the ledger's promises must hold.

`PGENT_TEST_WALKS=20` takes more walks than the suite has time for.
"""

import datetime as dt
import os
import random
import shutil
from contextlib import suppress

import polars as pl
import pytest

from pgent_lib import synthetic
from pgent_lib.catalog import tables_in
from pgent_lib.core.errors import PgentError

DAYS = [dt.date(2017, 4, 14) + dt.timedelta(days=n) for n in range(5)]  # a Friday to a Tuesday
# One limit at a time is tight, or a tighter one would hide a fault in it.
LIMITS = {"weekly_budget": 4, "draws_per_author": 3, "lifetime_budget": 12, "public_budget": 2}
PUBLIC_TOTAL = "SELECT coalesce(sum(cost), 0) FROM disclosures WHERE guarantee = 'author'"
# For each limit, what each person has used of it.
USED = {
    "public_budget": f"SELECT 'everybody_qz', ({PUBLIC_TOTAL}) / 1e6",
    "weekly_budget": """SELECT user_id, week, sum(cost) / 1e6 FROM (
        SELECT user_id, cost, week + to_days(7 * unnest(range(weeks))::INT) AS week FROM charges
    ) GROUP BY ALL""",
    "lifetime_budget": f"SELECT user_id, (sum(cost) + ({PUBLIC_TOTAL})) / 1e6 FROM charges GROUP BY ALL",
    "draws_per_author": "SELECT user_id, count(*) FROM draws GROUP BY ALL",
}
REBUILT = "pgent.toml", "warehouse.duckdb", "restricted.duckdb", "public.duckdb"


class Walk:
    def __init__(self, seed, folder, pgent, query, cut_short, files_with):
        self.random, self.folder, self.home = random.Random(seed), folder, folder / "home"
        self.pgent, self.query, self.cut_short, self.files_with = pgent, query, cut_short, files_with
        city = synthetic.make_city(days=9, authors=150, seed=seed, geotaggers=0.7).drop("true_lat", "true_lon")
        city = city.filter(pl.col("created_at").dt.date() >= DAYS[0]).with_columns(pl.col("user_id") + "_qz")
        self.late = city.sample(fraction=1, shuffle=True, seed=seed).iter_slices(len(city) // 4 + 1)
        self.posts, self.limits, self.forgotten, self.backups = city, {}, set(), []
        self.used, self.rows, self.public = {limit: set() for limit in LIMITS}, {}, set()
        (self.home / "inbox").mkdir(parents=True)
        for _ in range(2):
            self.add_late_posts()
        self.city = "--timezone", synthetic.ZONE, "--bbox", ",".join(map(str, synthetic.BOX))
        self.pgent("run", *self.city, "--home", self.home)
        self.tight = iter(LIMITS)
        self.change_limits()
        self.back_up()

    def do(self, *arguments):
        try:
            self.pgent(*arguments, "--home", self.home)
        except PgentError as refusal:
            if not any(cause in str(refusal) for cause in ("Nobody can pay", "would take")):
                raise

    def dates(self):
        first, last = sorted(self.random.choices(DAYS, k=2))
        return "--from", first, "--to", last

    def any_release(self):
        epsilon, period = self.random.choice((0.5, 2)), self.random.choice(("day", "week"))
        return self.random.choice(
            [
                ("release", "posts", *self.dates()),
                ("release-again", *self.dates()),
                ("release", "counts", "--by=h3:5", f"--epsilon={epsilon}", f"--period={period}"),
            ]
        )

    def run(self):
        self.do("run", *self.city, f"--set=privacy.release={self.random.random() < 0.5}")

    def release_posts(self):
        self.do("release", "posts", *self.dates())

    def release_again(self):
        self.do("release-again", *self.dates())

    def release_counts(self):
        period = self.random.choice(("day", "week", "all"))
        self.do("release", "counts", "--by=h3:6", "--epsilon=1.5", f"--period={period}", *self.dates())

    def release_crowd_map(self):
        self.do("heatmap", "crowd", "--epsilon=1", "--cells=3", f"--name=crowd{self.random.randrange(99)}")

    def release_sensor_map(self):
        file = self.folder / "readings.csv"
        readings = self.posts.drop_nulls("lat").select("user_id", "lat", "lon", time="created_at", value=pl.lit(1))
        readings.write_csv(file)
        self.do("heatmap", "release", file, *self.city[2:], "--range=0,2", "--epsilon=1", "--period=day", "--cells=2")

    def change_limits(self):
        tight = next(self.tight)
        self.limits = {limit: value if limit == tight else 100 for limit, value in LIMITS.items()}
        changes = self.limits | {"epsilon": self.random.choice((2, 3)), "release": False}
        self.do("release", "posts", *(f"--set=privacy.{key}={value}" for key, value in changes.items()))

    def change_the_matcher(self):
        self.do("run", f"--set=matching.history_days={self.random.randrange(2, 30)}")

    def add_late_posts(self):
        with suppress(StopIteration):
            next(self.late).write_parquet(self.home / f"inbox/{self.random.random()}.parquet")

    def someone_released(self):
        return self.random.choice(sorted(set(self.query(self.home / "ledger.duckdb", "FROM draws")["user_id"])))

    def forget(self):
        self.forgotten.add(person := self.someone_released())
        self.do("forget", person)

    def kill_a_forget(self):
        person = self.someone_released()
        self.cut_short(self.random.choice(("COMMIT", "COPY FROM")), 1, "forget", person, "--home", self.home)
        self.do("forget", person)
        self.forgotten.add(person)

    def kill_a_release(self):
        marker = self.random.choice(("INSERT INTO ledger.disclosures", "CHECKPOINT ledger", "CHECKPOINT restricted"))
        self.cut_short(marker, 1, *self.any_release(), "--home", self.home)
        self.do("status")

    def back_up(self):
        self.backups.append(shutil.copytree(self.home, self.folder / f"backup{len(self.backups)}"))

    def lose_files(self):
        for name in self.random.sample(REBUILT, 2):
            (self.home / name).unlink()
        self.run()

    def restore_files(self):
        for name in self.random.sample(REBUILT, 3):
            shutil.copy(self.random.choice(self.backups) / name, self.home)
        self.do("run")

    def restore_an_old_ledger(self):
        ledger = self.home / "ledger.duckdb"
        latest, old = shutil.copy(ledger, self.folder), self.backups[0] / ledger.name
        if not self.query(old, "FROM meta").equals(self.query(ledger, "FROM meta")):
            shutil.copy(old, ledger)
            with pytest.raises(PgentError, match="Restore the latest ledger"):
                self.pgent(*self.any_release(), "--home", self.home)
            shutil.copy(latest, ledger)

    def check(self):
        for limit, sql in USED.items():
            used = set(self.query(self.home / "ledger.duckdb", sql).rows())
            charged = [row[-1] for row in used - self.used[limit] if row[0].endswith("_qz")]
            assert max(charged, default=0) <= self.limits[limit], limit
            self.used[limit] = used

        theirs = set(self.posts.filter(pl.col("user_id").is_in(self.forgotten))["post_id"])
        rows = {row[0]: row for row in self.query(self.home / "restricted.duckdb", "FROM sanitized_geocodes").rows()}
        for post_id in self.rows.keys() - theirs:
            assert rows[post_id] == self.rows[post_id] or rows[post_id][-1] > self.rows[post_id][-1]  # a new edition
        tables = [table.name for table in tables_in("public") if table.name not in ("meta", "guarantee")]
        everything = " UNION ALL ".join(f"SELECT t::VARCHAR FROM {name} AS t" for name in tables)
        public = set(self.query(self.home / "public.duckdb", everything).to_series())
        assert self.public <= public
        self.rows, self.public = rows, public

        assert not theirs & rows.keys()
        for person in self.forgotten:
            assert all(name.endswith(".parquet") for name in self.files_with(self.home, person))
        assert not list(self.home.glob("*.wal"))


STEPS = (
    *(Walk.run, Walk.change_the_matcher, *(Walk.change_limits, Walk.add_late_posts) * 2, Walk.change_limits),
    *(Walk.release_posts, Walk.release_again),
    *(Walk.release_counts, Walk.release_crowd_map, Walk.release_sensor_map),
    *(Walk.forget, Walk.kill_a_forget, Walk.kill_a_release),
    *(Walk.back_up, Walk.lose_files, Walk.restore_files, Walk.restore_an_old_ledger),
)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PGENT_TEST_WALKS", 1))))
def test_nobody_is_over_a_limit_no_row_changes_and_nobody_returns(seed, tmp_path, pgent, query, cut_short, files_with):
    walk = Walk(seed, tmp_path, pgent, query, cut_short, files_with)
    walk.check()
    for step in walk.random.sample(STEPS, len(STEPS)):
        print(step.__name__)
        step(walk)
        walk.check()
    assert len(walk.rows) > 50
