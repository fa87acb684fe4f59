import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile

import polars as pl
import pytest

from pgent_lib.core.errors import PgentError
from pgent_lib.reading import sources
from pgent_lib.reading.files import find_files

TABLE = b"id,user,time,text\n1,7,1586787241,a\n"


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


CODECS = [gzip.compress, bz2.compress, lzma.compress, sources.zstd.compress, lambda data: zipped({"export": data})]


def test_files_folders_and_globs(tmp_path):
    wanted = ["a [1]/b.CSV", "a [1]/deep/c.json.gz", "a [1]/tweets.js", "d.jsonl", "named"]
    for name in [*wanted, "a [1]/README.txt", "a [1]/.cache/e.json", "a [1]/like.js", "a [1]/f.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    patterns = [tmp_path / "named", f"{tmp_path}/*.jsonl", tmp_path / "a [1]", tmp_path / "d.jsonl"]
    assert find_files(patterns) == [tmp_path / name for name in wanted]


@pytest.mark.parametrize(("pattern", "cause"), [("*.csv", "No file matches"), ("", "holds no")])
def test_finding_nothing_is_an_error(tmp_path, pattern, cause):
    with pytest.raises(PgentError, match=cause):
        find_files([tmp_path / pattern])


@pytest.mark.parametrize("compress", CODECS)
def test_compressed_files_of_each_kind(read, tweet, compress):
    parquet = io.BytesIO()
    pl.read_csv(TABLE).write_parquet(parquet)
    for content in (TABLE, parquet.getvalue(), json.dumps([tweet()]).encode()):
        assert read(compress(content)).posts.equals(read(content).posts)


def test_a_zip_gives_each_data_file_in_it(read, tweet):
    own = {key: value for key, value in tweet().items() if key != "user"}
    members = {
        "a.csv.gz": gzip.compress(TABLE + b"2,7,never,b\n"),
        "data/tweets.js": "window.YTD.tweets.part0 = " + json.dumps([{"tweet": own}]),
        "data/account.js": '[{"accountId": "9"}]',
        "__MACOSX/._a.csv": "junk",
    }
    posts, rejected, _ = read(zipped(members))
    assert posts["user_id"].to_list() == ["7", "9"]
    assert rejected["file"].item().endswith("export/a.csv.gz")


def test_a_cut_off_stream_keeps_its_whole_records(read, tweet):
    packed = gzip.compress("".join(json.dumps(tweet(n)) + "\n" for n in range(200)).encode())
    posts, rejected, _ = read(packed[: len(packed) * 3 // 4])
    assert 100 < len(posts) < 200
    assert rejected["line"].to_list() == [len(posts) + 1]
    assert "cut off" in read(packed[:-4]).rejected["reason"].item()


@pytest.mark.parametrize("compress", CODECS)
def test_a_bomb_is_refused(read, monkeypatch, compress):
    monkeypatch.setattr(sources, "FREE_EXPANSION_BYTES", 0)
    bomb = compress(TABLE + b" " * 2_000_000)
    with pytest.raises(PgentError, match="max_expansion_ratio"):
        read(bomb)
    assert len(read(bomb, max_expansion_ratio=10**6).posts) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(TABLE)[:10] + b"\xff" * 30, "damaged"),
        (zipped({"a.csv": TABLE})[:-30], "damaged"),
        (zipped({"a.zip": zipped({"a.csv": TABLE})}), "zip inside"),
        (zipped({"a.jpg": "a", "b.jpg": "b"}), "holds no"),
        (gzip.compress(tarfile.TarInfo("a.jsonl").tobuf() + b'{"id": 1}\n' * 9), "Unpack"),
    ],
    ids=["gz", "zip", "nested", "pictures", "tar"],
)
def test_archives_that_cannot_be_read(read, content, cause):
    with pytest.raises(PgentError, match=cause):
        read(content)
