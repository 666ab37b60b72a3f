"""What RabbitMQ and Kafka share. Each of them supplies only a `Broker`. See docs/brokers.md."""
