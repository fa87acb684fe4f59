import shutil

import duckdb
import pandas as pd
import pytest
from filelock import FileLock

from pgent_assets import open_home
from pgent_lib.core.errors import PgentError


def test_a_table_of_each_file_reads_as_the_file_holds_it(finished, query):
    view = open_home(finished)
    assert set(view.tables()["file"]) == {file.stem for file in finished.glob("*.duckdb")}
    for file, table, _ in view.tables().unique("file", keep="last").rows():
        assert view.table(f"{file}.{table}").equals(query(finished / f"{file}.duckdb", f"FROM {table}")), table
    assert view.table("sanitized_geocodes").equals(view.table("restricted.sanitized_geocodes"))
    with pytest.raises(PgentError, match=r"No table is called 'geocode'.*geocodes"):
        view.table("geocode")


def test_a_query_joins_the_files_and_a_frame_and_changes_nothing(home):
    view = open_home(home)
    labels = pd.DataFrame({"post_id": view.table("sanitized_geocodes")["post_id"][:3], "label": [1, 2, 3]})
    query = "FROM labels JOIN geocodes USING (post_id) JOIN sanitized_geocodes USING (post_id) WHERE label > $low"
    assert sorted(view.sql(query, labels=labels, low=1)["label"]) == [2, 3]
    with pytest.raises(duckdb.Error, match="read-only"):
        view.sql("DELETE FROM geocodes")


def test_an_open_home_holds_up_no_run_and_sees_what_it_did(pgent, home):
    view = open_home(home)
    author = view.table("posts")["user_id"][0]
    with FileLock(home / ".lock", timeout=0), duckdb.connect(home / "warehouse.duckdb"):
        pass  # both would fail if a reader were left
    pgent("forget", author, "--home", home)
    assert author not in view.table("posts")["user_id"]


def test_released_tables_need_neither_the_lock_nor_the_private_files(home, tmp_path):
    with FileLock(home / ".lock"):
        rows = open_home(home).table("place_counts")
    assert rows.equals(rows.sort("slot", "lat", "lon"))
    (tmp_path / "received").mkdir()
    shutil.copy(home / "restricted.duckdb", tmp_path / "received")
    assert open_home(tmp_path / "received").sql("FROM place_counts").equals(rows)
    with pytest.raises(PgentError, match="holds no data"):
        open_home(tmp_path / "nowhere")


def test_the_map_draws_inside_a_notebooks_page(finished, page, tmp_path):
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    (tmp_path / "notebook.html").write_text(open_home(finished).map()._repr_html_(), encoding="utf-8-sig")
    page.goto((tmp_path / "notebook.html").as_uri())
    frame = page.frame_locator("iframe")
    frame.locator(".leaflet-container canvas").first.wait_for()
    assert "Melbourne" in frame.locator("h1").inner_text()
    assert frame.locator("html").evaluate("() => new URL('#terms', document.baseURI).href") == "about:srcdoc#terms"
    assert not faults
