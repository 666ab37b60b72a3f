"""Load the kernels ahead of their first use."""

from contextlib import nullcontext
from typing import get_args

import numpy as np
from msgspec.structs import replace

from streamnb.classifier.learner import Learner
from streamnb.classifier.predictor import Predictor
from streamnb.features.folding import plain_text
from streamnb.features.html import new_page, visible_text
from streamnb.features.mime import whole_mail
from streamnb.store.commands import load_wire_kernels
from streamnb.store.scratch import ScratchStore
from streamnb.store.table import WordTable
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.lesson import Lesson
from streamnb.values.settings import PRESETS, Settings, changed_settings


def load_kernels(settings: Settings) -> None:
    """Run every kernel once, so that no caller later waits for one to load or compile."""
    store = ScratchStore()
    predictor = Predictor(store, Config(), nullcontext())
    learner = Learner(store, predictor, Config())
    # An encoder needs no kernel of its own, and compiling must not download one.
    learner.create(replace(settings, preset="", encoder="", encoder_revision="", encoder_digest=""))
    named = settings.priors if isinstance(settings.priors, dict) else ()
    # Two classes are weighed by other kernels than three, and only spam has passages.
    for label in [*named, "ham", "spam", "other"][:3]:
        document = Document(label.encode(), labels=(label,))
        report = replace(document, user="a")
        learner.teach([Lesson(document), Lesson(report)])
        predictor([report], max_age=0, explain=1, perplexity=False, remember=None)
    plain_text(b"", 0)  # For handwritten rules.
    whole_mail(b"Content-Transfer-Encoding: quoted-printable\r\n").content()
    load_wire_kernels()


def compile_all() -> None:
    """Fill the cache with the kernels of every preset and rule."""
    load_kernels_of_all_models()
    load_html_kernel()


def load_html_kernel() -> None:
    """Only patterns, handwritten rules and encoders need a page's text by itself."""
    visible_text(b"", new_page())


def load_kernels_of_all_models() -> None:
    for preset in PRESETS.values():
        load_kernels(preset)
    for rule in get_args(Settings.__annotations__["rule"]):
        for multi_label in (False, True):
            changes = {"rule": rule, "multi_label": multi_label}
            load_kernels(changed_settings(PRESETS["text"], changes))
    # These run only once a mirror outgrows its table.
    WordTable().put(np.arange(1, 10_000) << 25, 0, np.ones(9_999, np.int64))
