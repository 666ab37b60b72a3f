"""Reaching Redis: connections, errors, Lua scripts and the embedded server."""

from streamnb.connection.connect import connect
from streamnb.connection.embedded import socket_path, stop
from streamnb.connection.errors import AccessDenied, retry, translated_errors
from streamnb.connection.program import find_server
from streamnb.connection.scripts import Script

__all__ = [
    "AccessDenied",
    "Script",
    "connect",
    "find_server",
    "retry",
    "socket_path",
    "stop",
    "translated_errors",
]
