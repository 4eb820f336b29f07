"""NATS JetStream, the only source of truth, as typed channels, logs and buckets."""
