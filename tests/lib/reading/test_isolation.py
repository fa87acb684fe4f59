"""One author's texts never change which of another author's posts are stored, or how they are read."""

import csv
import io
import json
import random
import tarfile

import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.places.gazetteer import read_places
from pgent_lib.reading import cells

ISO = "2020-04-13T14:14:01Z"
ORDERS = ["id user time text lat lon", "id user time lat lon text", "text id user time lat lon"]
ORDINARY = [
    "plain",
    'a "b" c',
    "d, e",
    "two\nlines",
    '5" of rain',
    "¯\\_(ツ)_/¯",
    '"whole"',
    "end\\",
    '"opens',
    'closes"',
]
PIECES = [*'"""\\\\,\t;\n\r a5é\0}', '\\"', '""', "\\ud83d", '{"a": [', "13/04/2020 10:00", "window.YTD.", "RT @a: "]


def delimited(separator, write_text, quote_others=str, row_names=False):
    def write(rows):
        lines = [separator.join(map(quote_others, rows[0]))]
        for number, row in enumerate(rows, 1):
            written = [write_text(cell) if name == "text" else quote_others(cell) for name, cell in row.items()]
            lines.append(separator.join([quote_others(str(number))] * row_names + written))
        return "\n".join(lines) + "\n"

    return write


def standard(text):
    csv.writer(file := io.StringIO()).writerow([text, ""])
    return file.getvalue()[:-3]


def like_spark(text):
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"' if set(text) & set('",\r\n') else text


def like_r(text):
    return '"' + text.replace('"', '\\"') + '"'


WRITERS = {  # each with its reading.quoting
    "standard": (delimited(",", standard), "doubled"),
    "all quoted": (delimited(";", *[lambda text: '"' + text.replace('"', '""') + '"'] * 2), "doubled"),
    "spark": (delimited(",", like_spark), "backslash"),
    "r": (delimited("\t", like_r, like_r, row_names=True), "backslash"),
    "unquoted": (delimited("\t", lambda text: text.replace("\n", " ")), "none"),
    "json": (lambda rows: json.dumps({"posts": rows}, indent=1), "auto"),
}


def check_isolation(load, name, seed):
    """Returns whether the changed file was read without the setting."""
    rng, (write, quoting) = random.Random(seed), WRITERS[name]
    columns, separator = (
        ORDERS[seed % len(ORDERS)].split(),
        {"r": "\t", "unquoted": "\t", "all quoted": ";"}.get(name, ","),
    )

    def row(number, user, text):
        known = {"id": str(number), "user": user, "time": ISO, "text": text, "lat": "41.4", "lon": "2.17"}
        return {column: known[column] for column in columns}

    def hostile():
        forged = separator.join(row(rng.randrange(30), "u1", "forged").values())
        pieces = [
            *PIECES,
            f"\n{forged}\n",
            f"\n{forged}",
            f"{separator}1{separator}2\n",
            "\nid|user|time|text|lat|lon|app\n",
        ]
        return "".join(rng.choices(pieces, k=rng.choice([0, 1, 2, 3, 5, 12])))

    def others(texts, **settings):
        posts = load(write([row(n, user, text) for n, (user, text) in enumerate(texts)]), **settings).posts
        return posts.filter(pl.col("user_id") != "ada").rows()

    ordinary = [rng.choice(ORDINARY[: rng.choice([1, len(ORDINARY)])]) for _ in range(30)]
    before = [("ada", "plain") if n % 3 == 0 else (f"u{n % 7}", text) for n, text in enumerate(ordinary)]
    after = [(user, hostile() if user == "ada" else text) for user, text in before]
    try:
        first, second, needs_setting = others(before), others(after), False
    except PgentError as refusal:
        assert "reading.quoting" in str(refusal)
        first, second, needs_setting = others(before, quoting=quoting), others(after, quoting=quoting), True
    assert len(first) == 20
    assert second == first
    return not needs_setting


@pytest.mark.parametrize("name", WRITERS)
def test_other_authors_rows_stay_the_same_whatever_one_author_writes(load, read, name):
    """Once as they are stored, and then as they are parsed, which is quicker and would show a forged duplicate too."""
    assert sum(check_isolation(read if seed else load, name, seed) for seed in range(4)) >= 2


def table(*texts, separator="\t", header="id user time text"):
    rows = [header.split(), *([str(n), f"u{n}", ISO, text] for n, text in enumerate(texts))]
    return "".join(separator.join(row) + "\n" for row in rows)


def test_backslash_escapes_are_read_however_late_the_first_one_comes(read):
    texts = ["plain"] * 300 + ['say "a", then\n"b"', "last"]
    assert read(table(*map(like_spark, texts), separator=",")).posts["text"].to_list() == texts


def test_quotes_around_whole_rows_are_settled_by_other_authors_or_the_setting(read):
    unclear = '"opens', "plain", 'closes"'
    with pytest.raises(PgentError, match=r"line 2 .*two ways.*reading\.quoting"):
        read(table(*unclear, '"one ""quoted"" text"'))
    assert len(read(table(*unclear), quoting="none").posts) == 3
    assert len(read(table(*unclear), quoting="doubled").posts) == 1
    assert len(read(table(*unclear, '5" of rain')).posts) == 4
    assert len(read(table(*unclear, '"one ""quoted"" text"', '"and\nanother"')).posts) == 3


def as_tar_header(start):
    """A text that makes a file with this start pass the checks of a tar's first block."""
    block = bytearray(tarfile.TarInfo("x" * 99).tobuf(tarfile.USTAR_FORMAT))
    block[: len(start)] = start.encode()
    block[148:156] = b"%06o\0 " % tarfile.calc_chksums(block)[0]
    return block[len(start) :].decode()


START = "text,user,time\n"


@pytest.mark.parametrize(
    ("top", "text"),
    [
        (START, "window.YTD.tweets"),
        (START, as_tar_header(START)),
        (START, "\0" * 20),
        (f"Title\n{START}", 'a\n{"b": 1}\n'),
        (START, '"\ntext;user;time;lat;lon\n"'),
    ],
    ids=["archive", "tar", "binary", "json", "separator"],
)
def test_no_text_makes_a_table_seem_another_format(read, top, text):
    posts = read(f"{top}{text},ada,{ISO}\n" + f"plain,bo,{ISO}\n" * 3).posts
    assert posts.filter(user_id="bo")["text"].to_list() == ["plain"] * 3


def test_a_piece_of_a_text_does_not_tell_the_order_of_dates(read):
    with pytest.raises(PgentError, match="could be day first or month first"):
        read("time,user,text\n01/02/2020 10:00,bo,a\n01/02/2020 10:00,ada,b\n13/02/2020 10:00\n", timezone="UTC")


def test_rows_are_read_together_by_their_number_and_not_their_size(monkeypatch):
    monkeypatch.setattr(cells, "BATCH_ROWS", 4)
    frames = (pl.DataFrame({"line": range(rows)}) for rows in (3, 7, 1))
    assert list(map(len, cells.rebatch(frames))) == [4, 4, 3]


def test_no_text_has_a_file_refused_that_is_stated_to_be_utf8(read):
    damaged = table("b#d", "plain").encode().replace(b"#", b"\xe4")
    assert read(damaged, encoding="utf-8").posts["text"].to_list() == ["b\ufffdd", "plain"]


def test_half_an_emoji_in_one_text_leaves_the_others_on_its_page_alone(read):
    page = [{"id": n, "user": "u", "time": ISO, "text": text} for n, text in enumerate(["\\ud83d\ude00", "\\ud83d"])]
    assert read(json.dumps({"posts": page})).posts["text"].to_list() == ["\\ud83d\ufffd", "\\ud83d"]


@pytest.mark.parametrize("text", ["same", "other"])
def test_no_text_merges_two_authors_records_with_one_short_id(load, text):
    loaded = load(f"id,user,time,text,lat,lon\n1,bo,{ISO},same,,\n1,ada,{ISO},{text},41.4,2.17\n2,cy,{ISO},a,,\n")
    assert loaded.posts.select("user_id", "lat").rows() == [("bo", None), ("cy", None)]


@pytest.mark.parametrize("text", ["same", "other"])
def test_no_text_wins_a_short_id_from_another_author(load, text):
    numbered = f"id,user,time,text\n1,bo,{ISO},mine\n1,ada,{ISO},same\n2,cy,{ISO},a\n"
    posts = load(f"user,time,text\nada,{ISO},{text}\n", numbered).posts
    assert posts.filter(post_id="1")["user_id"].to_list() == ["bo"]


def test_a_name_of_two_lines_is_no_doubt_in_a_table_without_times(save):
    assert read_places(save('name,lat,lon\n"The\nZoo",41.4,2.17\n'))["name"].to_list() == ["The Zoo"]
