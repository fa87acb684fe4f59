import json
import random

import pandas as pd
import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.notebook.inputs import text_rows_in
from pgent_lib.reading.text_files import TEXT_SCHEMA, read_texts
from pgent_lib.settings import ReadingSettings, Settings

TEXTS = ["  fish &amp; chips in Leeds ", "Cafe\u0301, <U+2026>", "", 'two\nlines, "quoted"', "out of context", "text"]


def texts_of(*files, notes=None, **settings):
    tell = [].append if notes is None else notes.append
    return pl.concat([TEXT_SCHEMA.to_frame(), *read_texts(files, ReadingSettings(**settings), tell)])


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("others", [{}, {"label": "x"}])
@pytest.mark.parametrize("form", ["csv", "semicolons", "parquet", "xlsx", "jsonl"])
def test_a_table_gives_its_cells_as_written_and_numbers_its_rows(tmp_path, form, others):
    table, file = pd.DataFrame({"text": TEXTS, **others}), tmp_path / f"texts.{form}"
    {
        "csv": lambda: table.to_csv(file, index=False),
        "semicolons": lambda: table.to_csv(file, sep=";"),
        "parquet": lambda: table.to_parquet(file),
        "xlsx": lambda: table.to_excel(file, index=False),
        "jsonl": lambda: table.to_json(file, orient="records", lines=True),
    }[form]()
    assert texts_of(file).rows() == [(str(row), None, text, None) for row, text in enumerate(TEXTS, 1)]


@pytest.mark.parametrize("columns", [["text"], ["id", "text"], ["text", "id"], ["label", "text", "user"]])
def test_any_text_comes_back_from_a_csv(tmp_path, columns):
    draw = random.Random(1)
    texts = ["a" + "".join(draw.choices('ab ,;"\n1', k=draw.randrange(12))) for _ in range(300)]
    table = pd.DataFrame({"text": texts, "id": range(1, 301), "label": "x", "user": "u"})
    table[columns].to_csv(tmp_path / "t.csv", index=False)
    assert texts_of(tmp_path / "t.csv")["post_id", "text"].rows() == [(str(n), t) for n, t in enumerate(texts, 1)]


def test_reposts_and_duplicates_stay_and_private_rows_go(save):
    notes = []
    rows = "7,ann,RT @b: hi, Lagos,\n7,ann,RT @b: hi, Lagos,\n8,bo,secret,,true\n,,no id,,\n"
    file = save("id,user,text,user_location,protected\n" + rows)
    assert texts_of(file, notes=notes).rows() == [
        *[("7", "ann", "RT @b: hi", " Lagos")] * 2,
        (f"{file}:4", None, "no id", None),
    ]
    assert "`protected`" in notes[0]
    assert notes[1:] == ["export: Rows left out: 1, since the post is private or deleted."]


def test_an_export_gives_the_text_of_posts_without_what_a_later_file_withdraws(save, tweet):
    posts = save(lines(tweet(0), tweet(1), tweet(2, user={"id_str": "8"})), "a.jsonl")
    notices = save(lines({"delete": {"status": {"id_str": tweet(1)["id_str"]}}}, {"user_delete": {"id": 8}}), "b.jsonl")
    assert texts_of(posts, notices).rows() == [(tweet(0)["id_str"], "7", "fish & chips", None)]


def test_rows_of_several_files_are_numbered_apart(save):
    files = [save(lines({"text": "x"}, {"text": "y"}), f"in/{name}.jsonl") for name in "ab"]
    save("name,age\nann,3\n", "in/people.csv")
    assert texts_of(files[0].parent)["post_id"].to_list() == [f"{file}:{row}" for file in files for row in (1, 2)]


def test_numbers_go_on_across_batches(tmp_path):
    pl.DataFrame({"text": ["x"] * 150_000}).write_parquet(tmp_path / "t.parquet")
    batches = list(read_texts([tmp_path / "t.parquet"], ReadingSettings()))
    assert [(len(batch), batch["post_id"][-1]) for batch in batches] == [(100_000, "100000"), (50_000, "150000")]


@pytest.mark.parametrize("content", ["Beitrag\nin Bonn\n", "id,Beitrag\n1,in Bonn\n", lines({"Beitrag": "in Bonn"})])
def test_a_file_without_a_text_column_names_the_setting(save, content):
    with pytest.raises(PgentError, match=r"reading\.text_column"):
        texts_of(save(content))
    assert texts_of(save(content), text_column="Beitrag")["text"].to_list() == ["in Bonn"]


def test_a_frame_is_read_as_its_file_would_be():
    frame = pd.DataFrame({"Tweet ID": [5, 6], "Tweet Text": [" a &amp; b", None]})
    assert text_rows_in(frame, Settings()).rows() == [("5", None, " a &amp; b", None), ("6", None, "", None)]
