"""Stateless workers: they take messages off the queues, and learn or classify them."""

from streamnb.worker.process import run_workers

__all__ = ["run_workers"]
