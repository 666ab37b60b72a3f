import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from compression import zstd

import pytest

from tests.readers.samples import contents, mail, mbox, origins, rows

COMPRESS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
CORPUS = {"c/1.eml": mail(1), "c/2.eml": mail(2), "c/index": b"spam 2.eml\nham ./1.eml\n"}


def tar(files):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def zip_(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize("suffix", COMPRESS)
def test_compression_changes_nothing(read, suffix):
    compress = COMPRESS[suffix]
    joined = compress(mbox(mail(1))) + compress(mbox(mail(2)))
    assert contents(read({"Inbox": joined})) == [mail(1), mail(2)]
    assert rows(read({f"a.csv.{suffix}": compress(b"text,label\na,b\n")})) == [("b", "a")]
    assert contents(read({"M/cur/1.host:2,S": compress(mail(1))}, "M")) == [mail(1)]


@pytest.mark.parametrize("suffix", COMPRESS)
def test_a_download_that_was_cut_short_is_reported(read, suffix):
    data = COMPRESS[suffix](b"".join(b'{"text": "%d"}\n' % n for n in range(500)))
    assert "damaged or cut short" in str(read({"a.jsonl": data[:-5]})[-1])


@pytest.mark.parametrize("pack", [tar, zip_, lambda files: lzma.compress(tar(files))])
def test_an_archive_reads_like_a_folder(read, pack):
    documents = read({"packed": pack({**CORPUS, "__MACOSX/c/._1.eml": b"\0\5"})})
    assert rows(documents) == [("spam", mail(2)), ("ham", mail(1))]
    assert origins(documents) == ["packed/c/2.eml", "packed/c/1.eml"]


def test_an_archive_reaches_nothing_outside_itself(read, tmp_path):
    packed = tar({"../out.eml": mail(1), "index": f"ham {tmp_path}/own.eml\n".encode()})
    error, document = read({"a.tar": packed, "own.eml": mail(2)})
    assert "Not in the archive" in str(error)
    assert document.content == mail(1)
    assert not (tmp_path.parent / "out.eml").exists()


@pytest.mark.parametrize("packed", [tar(CORPUS)[:1024], tar(CORPUS)[:1100], zip_(CORPUS)[:-30]])
def test_an_archive_that_was_cut_short_is_reported(read, packed):
    assert "damaged or cut short" in str(*read({"packed": packed}))


def test_a_spreadsheet_is_not_read_as_an_archive(read):
    assert "Save it as CSV" in str(*read({"a.xlsx": zip_({"[Content_Types].xml": b"<a/>"})}))


def test_bombs_are_refused(read):
    padding = b"Subject: x\n\n" + b"x" * 40_000_000
    assert "compression bomb" in str(*read({"a.zst": zstd.compress(padding)}))
    assert "compression bomb" in str(*read({"a.zip": zip_({"a.eml": padding})}))
    assert "An archive in an archive" in str(*read({"b.zip": zip_({"a.zip": zip_(CORPUS)})}))
    nested = mail(1)
    for _ in range(4):
        nested = gzip.compress(nested)
    assert "Compressed over 3 times" in str(*read({"a.gz": nested}))
