"""Metrics, health, logs and the fleet's roll call. See docs/monitoring.md."""

from streamnb.monitoring.board import Board, Meter
from streamnb.monitoring.fleet import Member, Reporter, Role, read_fleet
from streamnb.monitoring.logs import configure_logging

__all__ = ["Board", "Member", "Meter", "Reporter", "Role", "configure_logging", "read_fleet"]
