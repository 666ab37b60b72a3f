"""Several processes of one kind, for workers and servers alike: starting, replacing, stopping."""

from streamnb.processes.child import be_child, encode_orders
from streamnb.processes.signals import stopping_on_signals
from streamnb.processes.supervisor import supervise

__all__ = ["be_child", "encode_orders", "stopping_on_signals", "supervise"]
