-- What users call and read is in cleave; what cleave stores and calls itself is in cleave_internal.
CREATE SCHEMA cleave;
CREATE SCHEMA cleave_internal;
GRANT USAGE ON SCHEMA cleave, cleave_internal TO PUBLIC;

CREATE TYPE cleave.distribution_type AS ENUM ('hash', 'random');

-- Decoders read the tables marked user_catalog_table as of the change that they decode.
-- src/extension/catalog reads their columns by position, in every release, so new columns go last.

-- A table that was partitioned before it was distributed has a row for itself and one for each
-- partition, all in one colocation group. Only the leaves are hash-partitioned into shards.
CREATE TABLE cleave_internal.distributed_table (
    table_name regclass PRIMARY KEY,
    distribution_type cleave.distribution_type NOT NULL,
    distribution_column name,
    colocation_id int NOT NULL,
    -- Whether colocate_with => 'default' may choose this table's group.
    default_group boolean NOT NULL,
    -- On a restored table: the indexes and the like that the dump's script has yet to bring.
    awaited text[]
) WITH (user_catalog_table = true);

CREATE TABLE cleave_internal.shard (
    shard_id bigint PRIMARY KEY,
    table_name regclass NOT NULL,
    -- NULL when the table's rows are in the shards of its own partitions.
    relation regclass UNIQUE,
    node_id int NOT NULL,
    modulus int NOT NULL,
    remainder int NOT NULL,
    UNIQUE (table_name, modulus, remainder)
) WITH (user_catalog_table = true);

-- A snapshot that does not see the transaction `cutover` would miss rows of the relation.
CREATE TABLE cleave_internal.horizon (
    relation regclass PRIMARY KEY,
    cutover xid8 NOT NULL
);

-- Plain tables of which every worker has a copy. On a worker, those copies.
CREATE TABLE cleave_internal.reference_table (
    table_name regclass PRIMARY KEY
) WITH (user_catalog_table = true);

-- The workers. The coordinator is node 0 and has no row.
CREATE TABLE cleave_internal.node (
    node_id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    host text NOT NULL,
    port int NOT NULL,
    -- A node's share of the data is in proportion to this. At zero it gets no shards.
    weight real NOT NULL,
    UNIQUE (host, port)
);

-- One row, once the database is part of a cluster. The coordinator makes up the cluster's id.
CREATE TABLE cleave_internal.membership (
    cluster_id uuid NOT NULL,
    node_id int NOT NULL
) WITH (user_catalog_table = true);

-- A transaction that is prepared on a worker commits if and only if its name gets here.
CREATE TABLE cleave_internal.commit_record (
    node_id int NOT NULL,
    gid text NOT NULL,
    -- Whether synchronous standbys must have this row first.
    awaits_standbys boolean NOT NULL
);

CREATE SEQUENCE cleave_internal.shard_id_seq START 100001;
CREATE SEQUENCE cleave_internal.colocation_id_seq AS int;

CREATE TABLE cleave_internal.job (
    job_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    -- NULL for a job of the whole cluster.
    table_name regclass,
    submitted_by oid NOT NULL,
    state text NOT NULL DEFAULT 'queued',
    -- The state in which the job ends once it has cleaned up.
    outcome text,
    -- False while a manual job waits for cleave.cutover().
    may_cut_over boolean NOT NULL,
    paused boolean NOT NULL DEFAULT false,
    -- The settings that the caller's session overrode. A NULL follows the server's configuration.
    max_workers int,
    max_copy_rate_kb int,
    cutover_lock_timeout_ms int,
    copy_fault_probability double precision,
    verify_before_cutover boolean,
    rows_copied bigint NOT NULL DEFAULT 0,
    rows_total bigint,
    lag_bytes bigint,
    blocked_by text,
    retries int NOT NULL DEFAULT 0,
    pause_ms double precision,
    -- The latest verification: when it began, and its result or why it has none.
    verified_at timestamptz,
    rows_verified bigint,
    differences bigint,
    verify_error text,
    error_code text,
    error text,
    error_detail text,
    error_hint text,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    -- Those of the job's nodes, in order, when the copy began.
    timelines text[],
    -- The caller's limits, as options for the job's connections.
    limits text NOT NULL DEFAULT ''
);

-- What that verification found. A key of NULL stands for more than are listed.
CREATE TABLE cleave_internal.job_difference (
    job_id bigint NOT NULL,
    table_name regclass NOT NULL,
    shard_id bigint,
    key text,
    problem text NOT NULL
);

-- The five tables below hold a job's plan and everything that it must clean up. Their rows go
-- when the job ends.

CREATE TABLE cleave_internal.job_table (
    table_name regclass PRIMARY KEY,
    job_id bigint NOT NULL,
    -- The table's distribution after the job; NULL when it becomes a plain table.
    distribution_column name,
    colocation_id int,
    default_group boolean,
    -- The unique key by which changed rows are found; NULL when they are found by their contents.
    key_columns name[],
    -- The definition from which the new shards were made; see definition_of().
    definition text,
    -- The caller's, for the owner's functions.
    search_path text NOT NULL,
    -- False for a table whose rows are in its own partitions.
    holds_rows boolean NOT NULL,
    -- The storage options of the new shards and their TOAST tables, and the index that orders them.
    options text[],
    toast_options text[],
    clustered_on name
) WITH (user_catalog_table = true);

-- What the job replaces: a shard, or a plain table, which has no shard_id.
CREATE TABLE cleave_internal.job_source (
    source_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id bigint NOT NULL,
    table_name regclass NOT NULL,
    relation regclass UNIQUE,
    shard_id bigint,
    -- The replica identity to put back, while the job has made it FULL.
    own_replica_identity "char",
    node_id int NOT NULL,
    -- The relation's OID on the coordinator.
    known_as oid NOT NULL,
    -- On the coordinator: its file when the snapshot was taken.
    file oid
) WITH (user_catalog_table = true);

-- What the job makes. The relation is recorded by the transaction that creates it.
CREATE TABLE cleave_internal.job_target (
    shard_id bigint PRIMARY KEY,
    job_id bigint NOT NULL,
    table_name regclass NOT NULL,
    relation regclass UNIQUE,
    node_id int NOT NULL,
    modulus int NOT NULL,
    remainder int NOT NULL,
    -- A shard that moves keeps its id, which the target takes at the cutover.
    becomes bigint NOT NULL,
    UNIQUE (table_name, modulus, remainder)
) WITH (user_catalog_table = true);

-- A row for each node on which the job may have a slot. The targets hold every transaction that
-- ended there at or before the position.
CREATE TABLE cleave_internal.job_position (
    job_id bigint,
    node_id int,
    applied pg_lsn NOT NULL,
    -- What the copy reads there. It is set for all nodes at once.
    snapshot text,
    PRIMARY KEY (job_id, node_id)
);

-- The blocks that are copied. A row commits with the copies.
CREATE TABLE cleave_internal.job_chunk (
    job_id bigint,
    source oid,
    first_block bigint,
    blocks bigint NOT NULL,
    rows bigint NOT NULL,
    PRIMARY KEY (job_id, source, first_block)
);

-- A slot sends nothing from a position on, until another node's slot has delivered up to one.
-- The coordinator has all rows, and a worker those for its own slots. A row that a decoder reads
-- is never updated, because it reads them with no snapshot.
CREATE TABLE cleave_internal.hold (
    hold_id bigint PRIMARY KEY,
    node_id int NOT NULL,
    slot_name name NOT NULL,
    held_from pg_lsn NOT NULL,
    awaited_node_id int NOT NULL,
    awaited_slot_name name NOT NULL,
    awaited_position pg_lsn NOT NULL,
    -- True while that is only a position from which to look for the commit of `made_by`.
    awaits_commit boolean NOT NULL,
    -- The coordinator's transaction.
    made_by xid8 NOT NULL,
    -- NULL for a TRUNCATE.
    job_id bigint,
    since timestamptz NOT NULL DEFAULT clock_timestamp()
) WITH (user_catalog_table = true);
CREATE SEQUENCE cleave_internal.hold_id_seq;

-- A publication for all tables covers these too, and would forbid deletes that it cannot describe.
ALTER TABLE cleave_internal.membership REPLICA IDENTITY FULL;
ALTER TABLE cleave_internal.job_difference REPLICA IDENTITY FULL;
ALTER TABLE cleave_internal.commit_record REPLICA IDENTITY FULL;

SELECT pg_catalog.pg_extension_config_dump('cleave_internal.shard', '');
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.reference_table', '');
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.shard_id_seq', '');
SELECT pg_catalog.pg_extension_config_dump('cleave_internal.colocation_id_seq', '');

-- pg_dump reads these as whoever runs it. They tell no more than pg_class does.
GRANT SELECT ON cleave_internal.distributed_table, cleave_internal.shard,
                cleave_internal.reference_table,
                cleave_internal.shard_id_seq, cleave_internal.colocation_id_seq TO PUBLIC;

-- Backends and decoders cache these tables. Any write, a restore's included, clears the caches.
CREATE FUNCTION cleave_internal.catalog_changed() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_catalog_changed';

CREATE FUNCTION cleave_internal.watch(cached regclass) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE '
                   'ON %s EXECUTE FUNCTION cleave_internal.catalog_changed()', cached);
    EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER changed', cached);
END
$$;
REVOKE EXECUTE ON FUNCTION cleave_internal.watch FROM PUBLIC;

SELECT cleave_internal.watch(('cleave_internal.' || cached)::regclass)
FROM unnest(ARRAY['distributed_table', 'shard', 'horizon', 'job_table', 'job_source', 'job_target',
                  'node', 'membership', 'reference_table', 'hold']) cached;

