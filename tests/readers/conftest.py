import pytest

from streamnb.readers import Options, Reader
from streamnb.readers.options import named_columns


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write files into a fresh working folder, and read one PATH: by default, the first file."""
    monkeypatch.chdir(tmp_path)

    def read(files, path=None, **options):
        for name, data in files.items():
            file = tmp_path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data.encode() if isinstance(data, str) else data)
        roles = ("text", "category", "number", "label", "id", "title")
        options["named"] = named_columns(**{role: options.pop(role, None) for role in roles})
        return list(Reader([path or next(iter(files))], Options(**options)))

    return read


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr("streamnb.values.limits.MAX_DOCUMENT_BYTES", 100_000)
