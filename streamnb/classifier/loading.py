"""Load the kernels ahead of their first use."""

from msgspec.structs import replace

from streamnb.classifier.classifying import Classifying
from streamnb.classifier.inputs import columns_of
from streamnb.classifier.teaching import Teaching
from streamnb.store.commands import load_wire_kernels
from streamnb.store.scratch import ScratchStore
from streamnb.values.document import Document
from streamnb.values.lesson import Lesson
from streamnb.values.settings import Settings


def load_kernels(settings: Settings) -> None:
    """Run every kernel once, so that no caller later waits for one to load or compile."""
    store = ScratchStore()
    classifying = Classifying(store)
    teaching = Teaching(store, classifying)
    teaching.chosen = settings
    named = settings.priors if isinstance(settings.priors, dict) else ()
    for label in [*named, *"abc"][:3]:  # Two classes are weighed by other kernels than three.
        document = Document(label.encode(), labels=(label,))
        teaching([Lesson(document), Lesson(replace(document, user="a"))])
        classifying(columns_of(["a"]), max_age=0, explain=0, perplexity=False)
    load_wire_kernels()
