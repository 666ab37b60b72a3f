"""Servers for live mail. See docs/servers.md.

Importing this loads nothing, because `streamnb filter` uses some modules and must start quickly.
"""
