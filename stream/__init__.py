"""The edges: Redis, Kafka, files and the command line."""
