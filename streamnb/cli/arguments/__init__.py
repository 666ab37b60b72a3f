"""The parser, and the flags and values that verbs share. None loads NumPy or Numba at import."""

from argparse import Namespace
from typing import TYPE_CHECKING

from streamnb.values.config import Config, load_config

if TYPE_CHECKING:
    from streamnb.classifier import Classifier


def config_of(arguments: Namespace) -> Config:
    """Return the settings. A flag with a setting's name beats STREAMNB_* variables and the file."""
    if "settings" not in arguments:  # Only once, since the file may be a pipe.
        flags = {name: getattr(arguments, name, None) for name in Config.__struct_fields__}
        arguments.settings = load_config(getattr(arguments, "config", None), **flags)
    config: Config = arguments.settings
    return config


def open_classifier(arguments: Namespace) -> Classifier:
    from streamnb.classifier import Classifier  # Numba takes a second to load.

    return Classifier(config=config_of(arguments))
