"""Run one worker, or several."""

from streamnb.connection import connect
from streamnb.processes import supervise
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings
from streamnb.worker.process import encode_orders, work


def run_workers(config: Config, processes: int = 1, drain: bool = False) -> None:
    """Work on a model's queues until SIGTERM or Ctrl-C, or with `drain` until they are empty.

    One worker runs in this process; more run as its children.
    """
    if processes < 1:
        raise InvalidSettings(f"The number of processes must be at least 1, not {processes}.")
    if processes == 1:
        work(config, drain)
        return
    # Connecting first reports a wrong address once, rather than from every child.
    with connect(config):
        orders = encode_orders(config, drain)
        supervise("streamnb.worker", orders, processes, role="worker", may_finish=drain)
