"""Whole models: export, import, copy, delete, list and check them. See docs/operations.md."""

from streamnb.upkeep.doctor import diagnose
from streamnb.upkeep.findings import Finding
from streamnb.upkeep.models import delete_model, list_models
from streamnb.upkeep.transfer import copy_model, export_model, import_model

__all__ = [
    "Finding",
    "copy_model",
    "delete_model",
    "diagnose",
    "export_model",
    "import_model",
    "list_models",
]
