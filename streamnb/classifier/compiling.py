"""Run as a program, this fills the cache with the kernels of every preset and rule."""

from typing import get_args

from streamnb.classifier.classifier import load_kernels
from streamnb.values.settings import PRESETS, Settings, changed_settings


def compile_all() -> None:
    for preset in PRESETS.values():
        load_kernels(preset)
    for rule in get_args(Settings.__annotations__["rule"]):
        for multi_label in (False, True):
            changes = {"rule": rule, "multi_label": multi_label}
            load_kernels(changed_settings(PRESETS["text"], changes))


if __name__ == "__main__":
    compile_all()
