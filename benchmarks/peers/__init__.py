"""The programs that streamnb is measured beside: a module each."""

from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.peers.interface import MailPeer

__all__ = ["MAIL_PEERS", "MailPeer"]

MAIL_PEERS: list[type[MailPeer]] = [Bogofilter]
