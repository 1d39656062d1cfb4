-- Recapito's outbox table, for PostgreSQL 13 or later.
CREATE TABLE IF NOT EXISTS {table} (
    tenant       text NOT NULL,
    type         text NOT NULL,
    -- json keeps the bytes; jsonb would reorder keys and rewrite numbers.
    data         json NOT NULL CHECK (octet_length(data::text) <= 16777216),
    id           text,
    tags         text[],
    ordering_key text,
    deliver_at   timestamptz,

    -- The application does not set these.
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(), -- the event's timestamp
    uid          uuid NOT NULL DEFAULT gen_random_uuid(),        -- the idempotency key
    seq          bigint GENERATED ALWAYS AS IDENTITY,            -- the order of publishing
    queue        text COLLATE "C" NOT NULL DEFAULT '',           -- not '' while the row is deferred
    PRIMARY KEY (queue, seq)
) WITH (
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    vacuum_truncate = false -- truncation takes a lock that blocks inserts
);
