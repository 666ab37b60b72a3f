"""A model's settings: all that decides a score. They are stored with the model."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from streamnb.values.errors import InvalidSettings


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """See docs/settings.md for what each one means."""

    preset: str
    features: Literal["mail", "text", "words"]
    rule: Literal["corrected", "multinomial"] = "corrected"
    count: Literal["presence", "occurrences"] = "presence"
    alpha: Annotated[float, Meta(ge=0, le=1e9)] = 1.0
    unknown_words: Literal["drop", "smooth"] = "drop"
    text_budget: Annotated[int, Meta(ge=0, le=2**31)] = 0
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.9
    min_documents: Annotated[int, Meta(ge=0, le=2**31)] = 0
    undo_window: Annotated[int, Meta(ge=1, le=2**31)] = 50_000

    def __post_init__(self) -> None:
        if self.rule == "corrected" and self.count != "presence":
            raise ValueError("the corrected rule needs count=presence; or set rule=multinomial")


PRESETS = {
    "mail": Settings("mail", "mail", text_budget=800, threshold=0.99, min_documents=10),
    "text": Settings("text", "text", text_budget=1000, min_documents=5),
    "textbook": Settings("textbook", "words", "multinomial", "occurrences", threshold=0.5),
}


def default_preset(first_content: object) -> str:
    """Return the preset of a model that nobody set up, given the first document it learns."""
    return "mail" if isinstance(first_content, bytes) else "text"


def make_settings(preset: str, changes: Mapping[str, Any]) -> Settings:
    """Return a preset with some settings changed. Values may be text, as typed after `--set`."""
    if preset not in PRESETS:
        raise InvalidSettings(f"Unknown preset {preset!r}. Choose from {', '.join(PRESETS)}.")
    known = [name for name in Settings.__struct_fields__ if name != "preset"]
    for name in changes:
        if name not in known:
            raise InvalidSettings(f"Unknown setting {name!r}. Choose from {', '.join(known)}.")
    try:
        fields = {**msgspec.structs.asdict(PRESETS[preset]), **changes}
        return msgspec.convert(fields, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidSettings(f"Bad setting: {str(error).replace('$.', '')}.") from None
