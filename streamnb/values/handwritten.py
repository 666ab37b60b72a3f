"""Handwritten rules, which give verdicts before there is data to learn from."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from streamnb.values.errors import InvalidSettings
from streamnb.values.limits import MAX_LABEL_CHARACTERS

_Name = Annotated[str, Meta(min_length=1, max_length=MAX_LABEL_CHARACTERS)]


class HandRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where `pattern` matches, add `weight` to the log-odds of `label`.

    `field` is `text` (the title and the visible text), `subject`, or the name of a mail header.
    """

    pattern: Annotated[str, Meta(min_length=1, max_length=10_000)]
    label: _Name
    name: str = ""
    field: _Name = "text"
    weight: Annotated[float, Meta(ge=-100, le=100)] = 6.0


class HandRules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A model's rules.

    Attributes:
        classes: Classes that no rule names, for verdicts before anything is learned.
        half_life: How many learned documents of a rule's class halve its weight.
    """

    rules: Annotated[tuple[HandRule, ...], Meta(max_length=500)] = msgspec.field(
        default=(), name="rule"
    )
    classes: tuple[_Name, ...] = ()
    half_life: Annotated[float, Meta(gt=0)] = 20.0


def read_rules(path: str | os.PathLike[str]) -> HandRules:
    """Read a TOML file of `[[rule]]` tables."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        rules = msgspec.toml.decode(text, type=HandRules, strict=False)
    except OSError as error:
        raise InvalidSettings(f"Cannot read the rules file {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidSettings(f"{path} is not a rules file in TOML and UTF-8: {error}.") from None
    if not rules.rules:  # Loading it would silently remove the model's rules.
        raise InvalidSettings(f"{path} has no [[rule]] table.")
    return rules
