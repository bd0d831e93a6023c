import gzip
import os

import pytest

import sampinf as si
from sampinf.formats import files
from sampinf.formats.files import atomic_write, read_text


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_is_the_same_however_it_was_saved(tmp_path, encoding, newline):
    text = "% fièvre\nGröße ÀÉÎ\n"
    (tmp_path / "a").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize("label", ["≥5", "Ã©", "肺", "°C", "€"])
def test_valid_utf_8_is_never_taken_for_another_encoding(tmp_path, label):
    text = f"variable v {{\n  type discrete [ 2 ] {{ {label}, q }};\n}}\n"
    (tmp_path / "a").write_bytes(text.encode())
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a", bytes(range(256)), "not a text file"),
        ("a.gz", b"plain", "Not a gzipped file"),
        ("a.gz", gzip.compress(b"line\n" * 99)[:-9], "cut off"),
        ("a.gz", gzip.compress(b"line\n")[:10] + b"\xff" * 20, "cannot read"),
        ("absent", None, "No such file"),
    ],
    ids=["binary", "plain", "cut", "damaged", "absent"],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, data, cause):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(si.FormatError, match=cause) as caught:
        read_text(tmp_path / name)
    assert caught.value.file == str(tmp_path / name)


def test_the_size_limit_applies_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 2**20)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b" " * 2**21))
    with pytest.raises(si.TooLargeError, match="limit of 1 MB"):
        read_text(tmp_path / "a.gz")


@pytest.mark.parametrize("name", ["a", "a.gz"])
@pytest.mark.parametrize(
    ("failure", "raised"), [(OSError(28, "No space"), si.FormatError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, name, failure, raised):
    (tmp_path / name).write_bytes(b"old")
    with pytest.raises(raised), atomic_write(tmp_path / name) as stream:
        stream.write(b"new")
        raise failure
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: b"old"}


def test_a_write_goes_through_a_link_and_keeps_permissions(tmp_path):
    target, link = tmp_path / "target.gz", tmp_path / "link.gz"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    with atomic_write(link) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert gzip.decompress(target.read_bytes()) == b"new"
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(tmp_path / "pipe") as stream:
            stream.write(b"new")
        assert reader.read() == b"new"


def test_a_missing_folder_is_a_format_error(tmp_path):
    with pytest.raises(si.FormatError, match="cannot write"), atomic_write(tmp_path / "absent" / "a"):
        pass
