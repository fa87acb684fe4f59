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
from pgent_lib.reading import post_reader, sources
from pgent_lib.reading.files import find_files
from pgent_lib.reading.post_reader import PostReader
from pgent_lib.settings import ReadingSettings

TABLE = b"id,user,time,text\n1,7,1586787241,a\n"


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def with_long_window(data):
    packer = sources.zstd.ZstdCompressor(options={sources.zstd.CompressionParameter.window_log: 28})
    return packer.compress(data) + packer.flush()


CODECS = [
    *(gzip.compress, bz2.compress, lzma.compress, with_long_window),
    lambda data: zipped({"export": data}),
    lambda data: gzip.compress(tarred({"export.csv": data})),
]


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
def test_compressed_files_of_each_kind(read, compress):
    parquet = io.BytesIO()
    pl.read_csv(TABLE).write_parquet(parquet)
    for content in (TABLE, parquet.getvalue(), pl.read_csv(TABLE).write_json().encode()):
        assert read(compress(content)).posts.select("post_id", "user_id", "text").rows() == [("1", "7", "a")]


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
        (tarred({"a.csv": TABLE * 99})[:1500], "damaged"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "LFS pointer"),
    ],
    ids=["gz", "zip", "nested", "pictures", "tar", "lfs"],
)
def test_archives_that_cannot_be_read(read, content, cause):
    with pytest.raises(PgentError, match=cause):
        read(content)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_empty_members_and_other_files_in_an_archive_cost_nothing(load, tweet, pack):
    members = {"0.json.bz2": bz2.compress(b""), "1.json.bz2": bz2.compress(json.dumps(tweet()).encode())}
    loaded = load(pack(members | {"2.csv": TABLE, "3.csv": b"", "notes.txt": b"Collected in April."}))
    assert (len(loaded.posts), len(loaded.rejected)) == (2, 0)
    assert any(note.startswith("notes.txt: Passed over") for note in loaded.notes)


def test_a_folder_may_hold_other_files_but_no_faulty_ones(load, save, tweet, tmp_path):
    user = {"id": "7", "username": "ada", "created_at": "2012-01-01T10:00:00Z"}
    others = {"users.json": json.dumps({"users": [user], "tweets": []}), "users.jsonl": json.dumps(user)}
    for name, content in (others | {"users.csv": "id,username,created_at\n7,ada,2012\n", "notes.txt": "Hi"}).items():
        with pytest.raises(PgentError, match=r"no posts|not a file of posts"):
            load(save(content, f"in/{name}"))
    with pytest.raises(PgentError, match="no posts"):
        load(tmp_path / "in")
    save(json.dumps([tweet()]), "in/data.json")
    loaded = load(tmp_path / "in")
    assert (len(loaded.posts), len(loaded.rejected), len(loaded.notes)) == (1, 0, 4)
    save(TABLE.replace(b"time", b"when"), "in/more.csv")
    with pytest.raises(PgentError, match=r"more\.csv: .* no created_at"):
        load(tmp_path / "in")


def test_small_files_are_read_together_as_they_would_be_alone(save, tweet, monkeypatch):
    row = {"id": 1, "user": "a", "time": "2020-04-13T14:14:01Z"}
    good = json.dumps(tweet()) + "\n"
    contents = [
        *(good * 2 + good[:50], json.dumps([tweet(1), tweet(2, created_at="never"), tweet(3)], indent=1)),
        *(good + good.replace("Apr", "Not") * 2, json.dumps([tweet()])[:-9], '{"meta": {"result_count": 0}}'),
        *(json.dumps(row | {"text": "a"}), json.dumps(row | {"content": "b"}), json.dumps(row)),
        *(json.dumps(row | {"text": "a", "time": f"{day}/04/2020 10:00Z"}) for day in ("13", "01")),
    ]
    files = [save(content, f"{number}.json") for number, content in enumerate(contents)]

    def outcome():
        reader = PostReader(ReadingSettings())
        posts, rejected, _ = map(pl.concat, zip(*reader.read(files), strict=True))
        sound = pl.col("part").is_in([number for number, part in enumerate(reader.parts) if not part.failure])
        return [rows.filter(sound).sort("part", "line").rows() for rows in (posts, rejected)], reader.refusals(
            optional=set()
        )

    together = outcome()
    monkeypatch.setattr(post_reader, "_SMALL_BYTES", 0)
    assert together == outcome()
    assert sorted(together[1]) == [2, 3, 4, 7, 9]
