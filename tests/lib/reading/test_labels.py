import json

import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading.label_files import read_labels
from pgent_lib.settings import ReadingSettings

BIG = "1234567890123456789"


@pytest.fixture
def read(tmp_path):
    def read(text, column=None):
        (tmp_path / "labels.txt").write_text(text)
        return read_labels(tmp_path / "labels.txt", column, ReadingSettings())

    return read


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (f"post_id,label\n{BIG},none\n2,help\x1b\n3,\n", None),
        (f"My classifier\n\nTweet ID;Need\r\n{BIG}; none \r\n\r\n2.0;help\r\n2;HELP\r\n", None),
        (f"id\tuser_id\ttext\tMain Need\n{BIG}\t7\thi\tnone\n2\t7\tho\thelp\n", "main need"),
        (
            "\n".join(
                json.dumps({"id": int(id_), "id_str": id_, "user": {"id_str": "7"}, "text": "hi", "ml": {"need": need}})
                for id_, need in ((BIG, "none"), ("2", "help"))
            ),
            "ml.need",
        ),
    ],
)
def test_labels_are_read_like_any_table_and_may_be_in_the_export(read, text, column):
    labels = read(text, column)
    assert (labels.key, labels.rows.rows(), labels.values) == (
        "post_id",
        [(BIG, "none"), ("2", "help")],
        ["help", "none"],
    )


def test_authors_ids_serve_without_posts_ids_and_numbers_are_labels(read):
    labels = read("user_id,cluster\n7,1.0\n8,2\n")
    assert labels.of(pl.DataFrame({"user_id": ["8", "9", "7"]})).to_list() == ["2", None, "1"]
    assert labels.about(1) == "2 by user_id, of which 1 match no post"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("post_id,need,mood\n1,a,b\n", "--label-column"),
        ("post_id,label\n1,a\n1,b\n", "more than one label"),
        ("post_id,label\n1.23457E+18,a\n", "rounded"),
        ("post_id,user_id,label\n,7,a\n1,8,a\n", "one kind of id"),
        ("post_id,label\n1,\n", "both an id and a label"),
        ("name,label\nx,a\n", "id is missing"),
    ],
)
def test_a_table_that_is_unclear_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(PgentError, match=cause):
        read(text)
