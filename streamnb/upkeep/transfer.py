"""Export, import and copy."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

import msgspec

from streamnb.connection import connect
from streamnb.processes.files import atomic_file
from streamnb.store.state import stats_of
from streamnb.store.wire import Wire
from streamnb.upkeep.archive import MAGIC, ArchiveWriter, read_archive, verify
from streamnb.upkeep.models import exists
from streamnb.upkeep.replacing import ANY_MODEL, NO_MODEL, replacing
from streamnb.upkeep.snapshot import read_model
from streamnb.values.config import Config, check_model_name, load_config
from streamnb.values.errors import InvalidSettings, StreamnbError
from streamnb.values.stats import Stats

File = str | os.PathLike[str] | IO[bytes]


def export_model(
    file: File,
    model: str | None = None,
    redis_url: str | None = None,
    *,
    config: Config | None = None,
) -> Stats:
    """Write a model as it is at one instant, and return its counters. Learning may go on.

    A path gets a private file, which appears whole or not at all. The other arguments are
    those of `Classifier`.
    """
    config = config or load_config(model=model, redis_url=redis_url)
    with _naming_errors("write", file), _output(file) as output:
        return _export(output, config)


def import_model(
    file: File,
    model: str | None = None,
    redis_url: str | None = None,
    *,
    config: Config | None = None,
    replace: bool = False,
) -> Stats:
    """Load an export, all at once or not at all, and return its counters."""
    config = config or load_config(model=model, redis_url=redis_url)
    _refuse_to_overwrite(config, replace)
    with _naming_errors("read", file), _input(file) as source:
        return _import(source, _name_of(file), config, replace)


def copy_model(config: Config, target: str, *, replace: bool = False) -> Stats:
    """Copy a model to another name on the same Redis."""
    check_model_name(target)
    if target == config.model:
        raise InvalidSettings(f"Model {target!r} cannot be copied onto itself.")
    copy = msgspec.structs.replace(config, model=target)
    _refuse_to_overwrite(copy, replace)
    with _naming_errors("write in", tempfile.gettempdir()), tempfile.TemporaryFile() as spool:
        _export(spool, config)
        return _import(spool, "the copy", copy, replace)


def _export(file: IO[bytes], config: Config) -> Stats:
    writer = ArchiveWriter(file)
    with closing(Wire(connect(config))) as wire:
        state = read_model(wire, config.model, writer)
    writer.finish(state)
    return stats_of(state)


def _import(file: IO[bytes], name: str, config: Config, replace: bool) -> Stats:
    verify(file, name)
    with replacing(config) as replacement:
        replacement.check_server()
        try:
            state = read_archive(file, name, replacement.write)
        except StreamnbError as error:
            raise type(error)(f"{error} Nothing was imported.") from None
        if not replacement.switch(state, ANY_MODEL if replace else NO_MODEL):
            raise _exists_already(config)
    return stats_of(state)


def _refuse_to_overwrite(config: Config, replace: bool) -> None:
    if not replace and exists(config):
        raise _exists_already(config)


def _exists_already(config: Config) -> InvalidSettings:
    return InvalidSettings(
        f"Model {config.model!r} exists already. Use another name, or overwrite it with --replace."
    )


@contextmanager
def _output(file: File) -> Iterator[IO[bytes]]:
    """Give a seekable file, since an export may have to start again.

    A stream gets its copy afterwards, or a slow reader would make us fall behind the journal.
    """
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            if os.path.isfile(file) or not os.path.exists(file):
                path = Path(file).resolve()
                _refuse_other_file(path)
                yield stack.enter_context(atomic_file(path, 0o600))
                return
            file = stack.enter_context(open(file, "wb"))  # A device or a named pipe.
        spool = stack.enter_context(tempfile.TemporaryFile())
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, file)
        file.flush()


def _refuse_other_file(path: Path) -> None:
    if path.exists():
        with path.open("rb") as former:
            if not MAGIC.startswith(former.read(len(MAGIC))):
                raise StreamnbError(f"{path} exists and is not an export. Use another name.")


@contextmanager
def _input(file: File) -> Iterator[IO[bytes]]:
    """Give a seekable file, since an export is verified before it is read."""
    with ExitStack() as stack:
        if isinstance(file, str | os.PathLike):
            file = stack.enter_context(open(file, "rb"))
        if file.seekable() and file.tell() == 0:
            yield file
        else:
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, spool)
            yield spool


def _name_of(file: File) -> str:
    return os.fspath(file) if isinstance(file, str | os.PathLike) else "the stream"


@contextmanager
def _naming_errors(action: str, file: File) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StreamnbError(
            f"Cannot {action} {_name_of(file)}: {error.strerror or error}."
        ) from None
