"""What a text holds never removes its row, nor another's."""

import csv
import io
import json
import random

import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading import csv_cells

ISO = "2020-04-13T14:14:01Z"
COLUMNS = ["id", "user", "time", "text", "lat", "lon"]
HOSTILE = [
    '"opens',
    "plain",
    'closes"',
    '5" of rain',
    '"a" and "b"',
    "a\tb, c;d|e",
    "\t2",
    "a\rb",
    "end\\",
]


def by_hand(texts, separator, columns=COLUMNS):
    rows = [dict(zip(COLUMNS, (str(n), "u", ISO, text, "41.4", "2.17"), strict=True)) for n, text in enumerate(texts)]
    return "".join(separator.join(row) + "\n" for row in [columns, *([row[c] for c in columns] for row in rows)])


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("columns", [COLUMNS, ["text", "id", "user", "time", "lat", "lon"]], ids=["middle", "first"])
@pytest.mark.parametrize("plain_rows", [0, 3000])
def test_cells_joined_by_hand(read, separator, columns, plain_rows):
    texts = ["some plain words"] * plain_rows + HOSTILE + ["two\nlines"] * (columns == COLUMNS)
    posts, rejected, _ = read(by_hand(texts, separator, columns))
    assert posts["text"].to_list() == [text.strip() for text in texts]
    assert (set(posts["lat"]), len(rejected)) == ({41.4}, 0)


@pytest.mark.parametrize(
    ("quoting", "options"),
    [
        ("doubled", {}),
        ("auto", {"quoting": csv.QUOTE_ALL}),
        ("backslash", {"escapechar": "\\", "doublequote": False, "quoting": csv.QUOTE_ALL}),
    ],
)
def test_random_texts_across_blocks_equal_what_was_written(read, monkeypatch, quoting, options):
    monkeypatch.setattr(csv_cells, "BLOCK_BYTES", 2000)
    rng, file, first_lines = random.Random(0), io.StringIO(), []
    texts = ["".join(rng.choices('ab ,"\n\\é🙂', k=rng.randrange(30))) for _ in range(200)]
    texts[150] = f"a,1,1\n9,forged,{ISO},row,1,1\n9,forged,{ISO},b"
    writer = csv.writer(file, **options)
    writer.writerow(COLUMNS)
    for number, text in enumerate(texts):
        first_lines.append(file.getvalue().count("\n") + 1)
        writer.writerow([number, "u", ISO if number % 10 else "never", text, 41.4, 2.17])
    posts, rejected, _ = read(file.getvalue(), quoting=quoting)
    assert posts["text"].to_list() == [text.strip() for number, text in enumerate(texts) if number % 10]
    assert rejected["line"].to_list() == first_lines[::10]


def test_r_row_names_and_escapes(read):
    escaped = "a<U+2026> <U+0001F600> <f0><U+009F><U+0098><U+0080> <ed><U+00A0><U+00BD><ed><U+00B8><U+0080> <3 <be>"
    content = f'"text"\t"time"\t"id"\t"user"\n"1"\t"{escaped}"\t{ISO}\t"5"\t"u"\n"2"\t"say \\"b\\""\t{ISO}\t"6"\t"u"\n'
    assert read(content).posts.select("post_id", "text").rows() == [("5", "a… 😀 😀 😀 <3 <be>"), ("6", 'say "b"')]


@pytest.mark.parametrize("as_json", [False, True])
def test_a_bad_byte_is_replaced_but_another_encoding_is_refused(read, as_json):
    def content(*texts):
        records = [{"id": n, "user": "u", "time": ISO, "text": text} for n, text in enumerate(texts)]
        return json.dumps(records, ensure_ascii=False) if as_json else by_hand(texts, ",")

    damaged = content("café", "naïve", "b#d").encode().replace(b"#", b"\xe4")
    assert read(damaged).posts["text"].to_list() == ["café", "naïve", "b\ufffdd"]
    assert read(content("its own \ufffd")).posts["text"].to_list() == ["its own \ufffd"]
    with pytest.raises(PgentError, match=r"reading\.encoding.*gb18030"):
        read(content("下雨了", "plain", "plain", "地铁晚点").encode("gbk"))


def test_a_repost_keeps_the_whole_original(read):
    v2 = {"id": "2", "author_id": "7", "created_at": ISO, "text": "RT @a: wh…"}
    reference, original = {"type": "retweeted", "id": "1"}, {"id": "1", "text": "whole"}
    records = [
        {"data": v2 | {"referenced_tweets": [reference]}, "includes": {"tweets": [original]}},
        v2 | {"referenced_tweets": [reference | original]},
        v2 | {"text": "my words", "referenced_tweets": [original | {"type": "quoted"}]},
    ]
    assert read("\n".join(map(json.dumps, records))).posts["text"].to_list() == ["RT @a: whole"] * 2 + ["my words"]
