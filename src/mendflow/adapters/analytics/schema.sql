-- Change FORMAT in warehouse.py with this file. docs/analytics.md describes the views.
CREATE SCHEMA stored;

CREATE TABLE stored.progress AS SELECT '{}' AS marks;

-- `origin` is the sequence of a run's first message. It only grows, so a search for it reads few
-- blocks; and it tells a run from a later one that has the id of an erased task.
CREATE TABLE stored.runs (
    origin BIGINT, admitted_at TIMESTAMPTZ,
    run VARCHAR, id VARCHAR, workflow VARCHAR, version INTEGER, status VARCHAR, trace_id VARCHAR,
    started_at TIMESTAMPTZ, ended_at TIMESTAMPTZ, seconds DOUBLE,
    input_tokens BIGINT, output_tokens BIGINT, usd DOUBLE,
    error VARCHAR, error_type VARCHAR, error_step VARCHAR, may_heal BOOLEAN, healed_from VARCHAR,
    inputs VARCHAR, outputs VARCHAR, expected VARCHAR, feedback VARCHAR,
    executor VARCHAR, takeovers VARCHAR, steps INTEGER,
    nodes INTEGER, edges INTEGER, depth INTEGER, width INTEGER,
    critical_path_seconds DOUBLE, communication_bytes BIGINT, shape VARCHAR
);

-- Steps and model calls are spans too. A foreign span has nothing from `origin` on.
CREATE TABLE stored.spans (
    received_at TIMESTAMPTZ,
    trace_id VARCHAR, span_id VARCHAR, parent_id VARCHAR, name VARCHAR, kind VARCHAR,
    started_at TIMESTAMPTZ, ended_at TIMESTAMPTZ, seconds DOUBLE,
    status VARCHAR, status_message VARCHAR,
    service VARCHAR, attributes VARCHAR, events VARCHAR, resource VARCHAR,
    error_type VARCHAR,
    model VARCHAR, provider VARCHAR, input_tokens BIGINT, output_tokens BIGINT, usd DOUBLE,
    origin BIGINT, run VARCHAR, workflow VARCHAR, version INTEGER, step VARCHAR, path VARCHAR,
    step_kind VARCHAR, step_status VARCHAR, attempts INTEGER, reused BOOLEAN, tool VARCHAR,
    ask VARCHAR, waits_until TIMESTAMPTZ, step_tokens BIGINT, step_usd DOUBLE
);

-- sum() passes over NULL, and so would count an unknown price as nothing.
CREATE MACRO total_usd(usd) AS CASE WHEN count(usd) = count(*) THEN coalesce(sum(usd), 0) END;

CREATE VIEW runs AS SELECT
    run, id, workflow, version, status, trace_id, started_at, ended_at, seconds,
    input_tokens + output_tokens AS tokens, input_tokens, output_tokens, usd,
    error, error_type, error_step, may_heal, healed_from,
    inputs::JSON AS inputs, outputs::JSON AS outputs,
    expected::JSON AS expected, feedback::JSON AS feedback,
    executor, coalesce(json_array_length(takeovers), 0)::INTEGER AS takeovers, steps,
    nodes, edges, depth, width, critical_path_seconds, communication_bytes, shape
FROM stored.runs;

CREATE VIEW spans AS SELECT
    trace_id, span_id, parent_id, name, kind,
    started_at, ended_at, seconds,
    status, status_message, service, run, workflow, version, step, model,
    input_tokens + output_tokens AS tokens, input_tokens, output_tokens, usd,
    attributes::JSON AS attributes,
    coalesce(events, '[]')::JSON AS events, coalesce(resource, '{}')::JSON AS resource
FROM stored.spans;

CREATE VIEW steps AS SELECT
    run, workflow, version, step, path, step_kind AS kind, step_status AS status, started_at,
    CASE WHEN step_status NOT IN ('running', 'waiting') THEN ended_at END AS ended_at,
    CASE WHEN step_status NOT IN ('running', 'waiting') THEN seconds END AS seconds,
    attempts, reused, tool, step_tokens AS tokens, step_usd AS usd,
    nullif(status_message, '') AS error, error_type,
    attributes ->> '$."mendflow.effect"' AS effect,
    attributes ->> '$."mendflow.handled"' AS handled,
    try_cast(attributes ->> '$."mendflow.input"' AS JSON) AS input,
    try_cast(attributes ->> '$."mendflow.output"' AS JSON) AS output,
    trace_id, span_id
FROM stored.spans WHERE step_status IS NOT NULL;

CREATE VIEW llm_calls AS SELECT
    run, workflow, version, step, path, service, provider, model, started_at, seconds,
    CASE WHEN status = 'error' THEN 'failed'
        WHEN step_status IN ('running', 'cancelled') THEN step_status
        ELSE 'succeeded' END AS status,
    input_tokens + output_tokens AS tokens, input_tokens, output_tokens, usd,
    nullif(status_message, '') AS error, error_type,
    attributes -> '$."gen_ai.input.messages"' AS messages,
    attributes -> '$."gen_ai.output.messages"' AS answer,
    trace_id, span_id
FROM stored.spans WHERE model IS NOT NULL;

CREATE VIEW incidents AS SELECT * REPLACE (diagnosis::JSON AS diagnosis) FROM live.main.incidents;

CREATE VIEW approvals AS SELECT
    run, split_part(run, '.', 2) AS id, workflow, version, path, ask,
    started_at AS asked_at, waits_until AS expires_at
FROM stored.spans WHERE ask IS NOT NULL;

CREATE VIEW takeovers AS SELECT
    run, workflow, to_timestamp((one ->> 'at')::DOUBLE) AS taken_at,
    one ->> 'from' AS from_executor, one ->> 'to' AS to_executor
FROM (
    SELECT run, workflow, unnest(takeovers::JSON::JSON[]) AS one
    FROM stored.runs WHERE takeovers IS NOT NULL
);

CREATE VIEW figures AS SELECT
    workflow, version, count(*) AS runs,
    count(*) FILTER (status = 'succeeded') AS succeeded,
    count(*) FILTER (status = 'failed') AS failed,
    count(*) FILTER (status = 'cancelled') AS cancelled,
    count(healed_from) FILTER (status = 'succeeded') AS healed,
    succeeded / nullif(succeeded + failed, 0) AS success_rate,
    sum(r.tokens)::BIGINT AS tokens, total_usd(r.usd) AS usd,
    total_usd(r.usd) / count(*) AS usd_per_run,
    total_usd(r.usd) / nullif(succeeded, 0) AS usd_per_success,
    sum(r.tokens) / nullif(succeeded, 0) AS tokens_per_success,
    quantile_cont(seconds, 0.5) AS p50_seconds,
    quantile_cont(seconds, 0.95) AS p95_seconds,
    quantile_cont(seconds, 0.99) AS p99_seconds,
    avg(r.nodes) AS nodes, avg(r.edges) AS edges, avg(r.depth) AS depth, avg(r.width) AS width,
    avg(r.critical_path_seconds) AS critical_path_seconds,
    avg(r.communication_bytes) AS communication_bytes,
    stddev_pop(r.nodes) AS nodes_deviation, count(DISTINCT shape) AS shapes
FROM runs AS r WHERE ended_at IS NOT NULL GROUP BY workflow, version;
