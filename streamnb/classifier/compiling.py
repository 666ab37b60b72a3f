"""Run as a program, this fills the cache with the kernels of every preset and rule."""

from typing import get_args

import numpy as np

from streamnb.classifier.loading import load_kernels
from streamnb.features.html import new_page, visible_text
from streamnb.store.table import Table
from streamnb.values.settings import PRESETS, Settings, changed_settings


def compile_all() -> None:
    for preset in PRESETS.values():
        load_kernels(preset)
    for rule in get_args(Settings.__annotations__["rule"]):
        for multi_label in (False, True):
            changes = {"rule": rule, "multi_label": multi_label}
            load_kernels(changed_settings(PRESETS["text"], changes))
    # These run only for some mail, and once a mirror outgrows its table.
    visible_text(b"", new_page())
    Table().put(np.arange(1, 10_000) << 25, 0, np.ones(9_999, np.int64))


if __name__ == "__main__":
    compile_all()
