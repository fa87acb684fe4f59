import duckdb
import pytest

from pgent_assets.home import settings_file
from pgent_assets.home.paths import Home
from pgent_lib.catalog import FORMAT_VERSIONS
from pgent_lib.core.errors import PgentError
from pgent_lib.settings import Settings


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("privacy.epsilom", "1", "Unknown setting privacy.epsilom.*Did you mean privacy.epsilon"),
        ("privacy.epsilon", "-1", "'-1' for the setting privacy.epsilon"),
        ("privacy.epsilon", "nan", "privacy.epsilon"),
        ("privacy.epsilon", "0.0000001", "six decimal places"),
        ("privacy.min_place_authors", "4", "privacy.min_place_authors"),
        ("matching.method", "best", "matching.method.*'ranker' or 'paper'"),
        ("clusters.min_authors", "many", "clusters.min_authors"),
        ("city.timezone", "Mars/Olympus", "city.timezone.*not a time zone"),
        ("city.bbox", "10,0,9,1", "city.bbox.*west < east"),
        ("city.bbox", "10,0", "city.bbox"),
    ],
)
def test_a_bad_key_or_value_is_named(key, value, message):
    with pytest.raises(PgentError, match=message):
        settings_file.changed(Settings(), {key: value})


def test_saving_keeps_every_value_and_the_users_comments(tmp_path):
    home = Home(tmp_path)
    settings_file.save(home, Settings())
    assert settings_file.load(home) == Settings()
    home.settings.write_text("# my note\n" + home.settings.read_text())
    for changes in ({"city.bbox": "1,2,3,4", "privacy.lifetime_budget": "40"}, {"privacy.lifetime_budget": ""}):
        settings = settings_file.changed(settings_file.load(home), changes)
        settings_file.save(home, settings)
        assert settings_file.load(home) == settings
    assert (settings.city.bbox, settings.privacy.lifetime_budget) == ((1, 2, 3, 4), None)
    assert home.settings.read_text().startswith("# my note\n")


@pytest.mark.parametrize(("text", "message"), [("[seeds]\ndays = 3", "Unknown setting seeds.days"), ("[", "not valid")])
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    Home(tmp_path).settings.write_text(text)
    with pytest.raises(PgentError, match=message):
        settings_file.load(Home(tmp_path))


def test_the_first_run_finds_the_city_says_so_and_saves_it(pgent, city_file, tmp_path):
    printed = pgent("run", city_file, "--to=2017-04-10", "--home", tmp_path)
    city = settings_file.load(Home(tmp_path)).city
    assert "time zone Australia/Melbourne" in printed
    assert city.timezone == "Australia/Melbourne"
    assert city.bbox[0] < 144.96 < city.bbox[2]


def test_dates_outside_the_archive_are_refused(pgent, home):
    with pytest.raises(PgentError, match="The archive covers 2017-04-10"):
        pgent("run", "--from=2020-01-01", "--home", home)


@pytest.mark.parametrize("database", FORMAT_VERSIONS)
def test_files_are_stamped_and_a_newer_format_is_refused(pgent, home, database):
    with duckdb.connect(home / f"{database}.duckdb") as connection:
        tags = connection.sql("SELECT tags FROM duckdb_databases() WHERE path IS NOT NULL").fetchall()
        assert tags[0][0]["storage_version"].startswith("v1.")
        connection.execute("UPDATE meta SET value = '99' WHERE key = 'format_version'")
    with pytest.raises(PgentError, match="format version 99"):
        pgent("run", "--home", home)
