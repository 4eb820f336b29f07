# An OpenTelemetry Collector beside mendflow: otelcol --config infra/otel-collector.yaml
#
# It takes your applications' spans by gRPC or HTTP, and passes them to mendflow in batches. To send
# them to a second backend as well, add its exporter to the pipeline. mendflow's own spans may go
# through it too (set OTEL_EXPORTER_OTLP_ENDPOINT for the executors): the monitor knows them when
# they come back, and does not count them twice.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4317
      http:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:4318

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 512
  batch:
    timeout: 1s
    send_batch_size: 200
    # mendflow refuses a body over 16 MiB, or over 32 MiB once inflated, and a span that holds
    # a conversation can be 100 KB.
    send_batch_max_size: 200

exporters:
  otlphttp/mendflow:
    endpoint: ${env:MENDFLOW_URL:-http://127.0.0.1:8420}
    compression: gzip
    headers:
      Authorization: Bearer ${env:MENDFLOW_TOKEN:-none}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlphttp/mendflow]
