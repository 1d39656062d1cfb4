-- Both dialects run this file; dialect.go replaces the {placeholders}. Times are milliseconds since the Unix epoch.

CREATE TABLE partitions (
    id              INTEGER PRIMARY KEY,
    lease_token     TEXT NOT NULL,            -- of the only node that may write the partition's rows
    generation      BIGINT NOT NULL,          -- the number of saved batches, which Redis also records
    estimated_bytes BIGINT NOT NULL DEFAULT 0 -- of its blocks and rows
);

CREATE TABLE tenants (
    id   BIGINT PRIMARY KEY, -- 256 * the tenant's UID + its partition
    name TEXT NOT NULL
);

CREATE TABLE subscriptions (
    tenant_id BIGINT NOT NULL,
    uid       {binary_text} NOT NULL,
    id        TEXT NOT NULL,
    PRIMARY KEY (tenant_id, uid)
) {clustered};

-- A block has the complete records of some events of one tenant. The other tables index it.
CREATE TABLE blocks (
    id                 {serial_key},
    tenant_id          BIGINT NOT NULL,
    low_seq            BIGINT NOT NULL,  -- low_seq and high_seq bound its events' sequence numbers
    high_seq           BIGINT NOT NULL,
    oldest_finished_at BIGINT,           -- the earliest accepted_at of its events that are not open
    is_audit           BOOLEAN NOT NULL, -- its events are audit entries, which have their own retention
    records            {bytes} NOT NULL, -- zstd; before payloads, so that a list need not read those
    payloads           {bytes} NOT NULL  -- zstd
);
CREATE INDEX blocks_by_age ON blocks (is_audit, oldest_finished_at) WHERE oldest_finished_at IS NOT NULL;
CREATE INDEX blocks_by_tenant ON blocks (tenant_id, high_seq, low_seq);

CREATE TABLE events (
    tenant_id    BIGINT NOT NULL,
    seq          BIGINT NOT NULL,
    id           {binary_text} NOT NULL, -- in SQLite, 32 hexadecimal digits are a BLOB of 16 bytes
    type         TEXT NOT NULL,
    accepted_at  BIGINT NOT NULL,
    data_size    INTEGER NOT NULL,
    is_open      BOOLEAN NOT NULL,       -- it has a pending delivery or a dead letter, so it does not expire
    block_id     BIGINT NOT NULL,
    delivered_to {binary_text},          -- its deliveries that have no row; first_attempts.go describes them
    PRIMARY KEY (tenant_id, seq)
) {clustered};
CREATE INDEX events_by_id ON events ({id_index_columns});
CREATE INDEX open_events ON events (tenant_id, seq) WHERE is_open;

CREATE TABLE event_tags (
    tenant_id BIGINT NOT NULL,
    seq       BIGINT NOT NULL,
    tag       {binary_text} NOT NULL,
    PRIMARY KEY (tenant_id, seq, tag)
) {clustered};
CREATE INDEX event_tags_by_tag ON event_tags (tag, tenant_id, seq);

CREATE TABLE deliveries (
    tenant_id        BIGINT NOT NULL,
    seq              BIGINT NOT NULL,
    subscription_uid {binary_text} NOT NULL,
    status           TEXT NOT NULL,
    status_at        BIGINT NOT NULL, -- when it is or was last due, or when it became a dead letter
    attempt_count    INTEGER NOT NULL,
    last_error       TEXT NOT NULL,
    backlog_position BIGINT,          -- if it waits in its subscription's backlog
    PRIMARY KEY (tenant_id, seq, subscription_uid)
) {clustered};
CREATE INDEX dead_letters ON deliveries (status_at, tenant_id, subscription_uid, seq) WHERE status = 'dead';
CREATE INDEX dead_letters_by_tenant ON deliveries (tenant_id, status_at, subscription_uid, seq) WHERE status = 'dead';
CREATE INDEX dead_letters_by_subscription ON deliveries (tenant_id, subscription_uid, status_at, seq) WHERE status = 'dead';
CREATE INDEX pending_by_tenant ON deliveries (tenant_id, seq) WHERE status = 'pending';
CREATE INDEX pending_by_subscription ON deliveries (tenant_id, subscription_uid, seq) WHERE status = 'pending';
CREATE INDEX backlog ON deliveries (tenant_id, subscription_uid, backlog_position) WHERE backlog_position IS NOT NULL;
CREATE INDEX scheduled ON deliveries (status_at, tenant_id, seq) WHERE status = 'pending' AND backlog_position IS NULL;

-- The inverted index for filters on event type, subscription and outcome; postings.go describes it.
CREATE TABLE postings (
    tenant_id BIGINT NOT NULL,
    bucket    BIGINT NOT NULL, -- seq / 1024
    term      {binary_text} NOT NULL,
    offsets   TEXT NOT NULL,
    PRIMARY KEY (tenant_id, bucket, term)
) {clustered};
CREATE INDEX postings_by_term ON postings (tenant_id, term, bucket);

-- What was erased or deleted, so that a repair can apply it to a Redis from an older backup. These rows never expire.
CREATE TABLE tombstones (
    tenant_id   BIGINT NOT NULL,
    seq         BIGINT NOT NULL, -- of an erased event, or 0 for a deleted tenant
    accepted_at BIGINT NOT NULL,
    PRIMARY KEY (tenant_id, seq, accepted_at)
) {clustered};
CREATE INDEX deleted_tenants ON tombstones (tenant_id) WHERE seq = 0;

-- Deleted subscriptions and revoked keys, which a Redis from an earlier time repeats. These rows never expire.
CREATE TABLE deletions (
    log_id   INTEGER NOT NULL, -- a partition, or -1 for the registry
    position BIGINT NOT NULL,
    entry    {bytes} NOT NULL,
    PRIMARY KEY (log_id, position)
) {clustered};

-- The views are the documented interface for analysts.
CREATE VIEW event_history AS
SELECT t.name AS tenant, e.seq, {event_id} AS id, e.type, e.accepted_at, e.data_size
FROM events e
JOIN tenants t ON t.id = e.tenant_id;

CREATE VIEW delivery_history AS
SELECT {event_id} || '-' || s.uid AS id, t.name AS tenant, s.id AS subscription_id, {event_id} AS event_id,
       e.type AS event_type, e.accepted_at, 'delivered' AS status, e.accepted_at AS status_at, 1 AS attempt_count, '' AS last_error
FROM events e
JOIN tenants t ON t.id = e.tenant_id
CROSS JOIN {delivered_uids}
JOIN subscriptions s ON s.tenant_id = e.tenant_id AND s.uid = uids.value
UNION ALL
SELECT {event_id} || '-' || s.uid, t.name, s.id, {event_id},
       e.type, e.accepted_at, d.status, d.status_at, d.attempt_count, d.last_error
FROM deliveries d
JOIN events e ON e.tenant_id = d.tenant_id AND e.seq = d.seq
JOIN tenants t ON t.id = d.tenant_id
JOIN subscriptions s ON s.tenant_id = d.tenant_id AND s.uid = d.subscription_uid;
