"""Queues on Redis Streams."""
