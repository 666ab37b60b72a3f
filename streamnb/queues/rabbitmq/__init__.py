"""Queues on RabbitMQ, through pika."""
