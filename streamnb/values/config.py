"""Settings of a process: where Redis is and how queues behave. None changes the model's scores."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec
import platformdirs
from msgspec import Meta

from streamnb.values.errors import InvalidSettings
from streamnb.values.limits import MAX_DOCUMENT_BYTES
from streamnb.values.lists import written_list

_MODEL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_Count = Annotated[int, Meta(ge=1, le=2**50)]
_Seconds = Annotated[float, Meta(ge=0, le=1e9)]
_Timeout = Annotated[float, Meta(ge=0.05, le=1e9)]
_Name = Annotated[str, Meta(min_length=1)]
_SpamPoints = Annotated[float, Meta(ge=5, le=99.9)]


def check_model_name(name: object) -> None:
    """Raise InvalidSettings unless the name is safe inside a Redis key and its hash tag."""
    if not (isinstance(name, str) and _MODEL_NAME.fullmatch(name)):
        raise InvalidSettings(
            f"{name!a:.80} is not a model name. Use 1 to 64 letters, digits, '_', '.' or '-'."
        )


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """config/streamnb.toml says what each setting means. Times are in seconds."""

    redis_url: str | None = None
    queue_url: str | None = None
    model: str = "default"
    mirror: bool = True
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    wait_replicas: Annotated[int, Meta(ge=0, le=100)] = 0

    data_dir: Path = msgspec.field(default_factory=lambda: platformdirs.user_data_path("streamnb"))
    redis_server: Path | None = None
    install_redis: bool = True

    batch_size: Annotated[int, Meta(ge=1, le=1000)] = 512
    batch_bytes: Annotated[int, Meta(ge=1, le=2**26)] = 4 * 2**20
    reclaim_after: _Timeout = 5.0
    batch_timeout: _Timeout = 90.0  # A wait for the writer's lease may take 60.
    max_attempts: _Count = 3
    verdict_retention: _Seconds = 24 * 3600.0
    verdict_bytes: _Count = 2**30
    dead_bytes: _Count = 2**30
    partitions: Annotated[int, Meta(ge=1, le=64)] = 1
    queue_capacity: _Count = 1_000_000
    queue_bytes: _Count = 2**30
    send_timeout: _Seconds = 30.0

    from_: _Name | None = None
    to: _Name | None = None
    unsure_to: _Name | None = None
    feedback_from: _Name | None = None
    feedback_id_column: _Name | None = None
    text_column: tuple[str, ...] | str = ()
    title_column: str | None = None
    id_column: str | None = None
    label_column: str | None = None
    category_columns: tuple[str, ...] | str = ()
    number_columns: tuple[str, ...] | str = ()
    keep_labels: tuple[str, ...] | str = ()
    decimal: Literal[".", ","] | None = None
    top_probabilities: Annotated[int, Meta(ge=1)] | None = None

    shadow: bool = False
    reject_above: _SpamPoints | None = None
    quarantine_above: _SpamPoints | None = None
    allow_tell: bool = False
    shared_teachers: tuple[str, ...] | str = ()
    shared_teacher_cap: _Count = 100
    trusted_authserv: _Name | None = None
    scan_outgoing: bool = False
    ignore_user_domains: bool = False
    self_train: bool = False
    self_train_probability: Annotated[float, Meta(gt=0.5, le=1)] = 0.9999
    max_mail_bytes: Annotated[int, Meta(ge=1, le=MAX_DOCUMENT_BYTES)] = 32 * 2**20
    max_buffered_bytes: _Count = 256 * 2**20
    max_connections: Annotated[int, Meta(ge=1, le=100_000)] = 1000
    scan_timeout: _Timeout = 3.0
    idle_timeout: _Timeout = 30.0
    request_timeout: _Timeout = 120.0
    milter_idle_timeout: _Timeout = 7200.0

    http_token: str | None = None
    review: bool = False
    review_messages: Annotated[int, Meta(ge=1, le=1000)] = 200
    review_bytes: _Count = 32 * 2**20
    review_retention: _Timeout = 7 * 24 * 3600.0

    def __post_init__(self) -> None:
        check_model_name(self.model)


# Python reserves `from`.
_FIELDS = {field.removesuffix("_"): field for field in Config.__struct_fields__}


def load_config(path: str | os.PathLike[str] | None = None, **overrides: Any) -> Config:
    """Return the settings: overrides other than None, then STREAMNB_* variables, then a file.

    The file is `path`, or STREAMNB_CONFIG, or streamnb.toml in the user's config folder.
    """
    values = _read_file(path or os.environ.get("STREAMNB_CONFIG"))
    for name in _FIELDS:
        variable = f"STREAMNB_{name.upper()}"
        if text := os.environ.get(variable, "").strip():
            values[name] = _convert(name, text, f" in {variable}")
    for field, value in overrides.items():
        if value is not None:
            name = field.removesuffix("_")
            values[name] = _convert(name, value)
    return Config(**{_FIELDS[name]: value for name, value in values.items()})


def _read_file(named: str | os.PathLike[str] | None) -> dict[str, Any]:
    path = Path(named or platformdirs.user_config_path("streamnb") / "streamnb.toml").expanduser()
    if not named and not os.path.exists(path):
        return {}
    try:
        table = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InvalidSettings(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidSettings(f"{path} is not TOML in UTF-8: {error}.") from None
    return {
        name: _convert(name, value, f" in {path}", path.parent) for name, value in table.items()
    }


def _convert(name: str, value: Any, where: str = "", folder: Path = Path()) -> Any:
    """Check one setting. A relative path starts from `folder`."""
    if name not in _FIELDS:
        known = ", ".join(_FIELDS)
        raise InvalidSettings(f"Unknown setting {name!r}{where}. Choose from {known}.")
    kind = Config.__annotations__[_FIELDS[name]]
    try:
        if isinstance(value, str) and tuple[str, ...] in (kind, *get_args(kind)):
            value = value if (items := written_list(value)) is None else items
        return msgspec.convert(
            value,
            kind,
            strict=False,
            dec_hook=lambda _, path: (folder / os.path.expanduser(path)).absolute(),
        )
    except (msgspec.ValidationError, ValueError) as error:
        raise InvalidSettings(f"Bad value for {name}{where}: {error}.") from None
