"""Queues on Kafka, through confluent-kafka."""
