"""Whole models: export, import, copy, delete, list and check them. See docs/operations.md."""

from streamnb.upkeep.doctor import diagnose
from streamnb.upkeep.models import clear_leftovers, delete_model, delete_queues, exists, list_models
from streamnb.upkeep.snapshot import no_such_model
from streamnb.upkeep.transfer import copy_model, export_model, import_model

__all__ = [
    "clear_leftovers",
    "copy_model",
    "delete_model",
    "delete_queues",
    "diagnose",
    "exists",
    "export_model",
    "import_model",
    "list_models",
    "no_such_model",
]
