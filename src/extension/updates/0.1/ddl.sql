ALTER TABLE cleave_internal.distributed_table ADD awaited text[];
UPDATE cleave_internal.distributed_table SET awaited = '{}';
DROP FUNCTION cleave_internal.hashes_by_oid;

CREATE UNLOGGED TABLE cleave_internal.computed (
    shard oid,
    number int,
    place tid,
    value bytea NOT NULL,
    PRIMARY KEY (shard, number, place)
);

-- Stubs and their TOAST tables are empty, so any transaction id is right for them. A rewrite left
-- some with one that no VACUUM moved, and the others had none.
UPDATE pg_catalog.pg_class c
SET relfrozenxid = pg_catalog.pg_snapshot_xmin(pg_catalog.pg_current_snapshot())::xid,
    relminmxid = CASE WHEN c.relminmxid = '0' THEN datminmxid ELSE c.relminmxid END
FROM pg_catalog.pg_class stub JOIN pg_catalog.pg_am a ON a.oid = stub.relam, pg_catalog.pg_database
WHERE amname = 'cleave_remote' AND c.oid IN (stub.oid, stub.reltoastrelid)
  AND datname = pg_catalog.current_database();

-- After the functions and views.
CREATE TRIGGER restored BEFORE INSERT ON cleave_internal.distributed_table FOR EACH ROW
    WHEN (NEW.awaited IS NOT NULL) EXECUTE FUNCTION cleave_internal.await_the_rest();
ALTER TABLE cleave_internal.distributed_table ENABLE ALWAYS TRIGGER restored;

CREATE OR REPLACE TRIGGER restored BEFORE INSERT ON cleave_internal.shard FOR EACH ROW
    WHEN (NEW.node_id <> 0 AND NOT cleave_internal.is_own_work())
    EXECUTE FUNCTION cleave_internal.restore_shard_here();
CREATE OR REPLACE TRIGGER restoring BEFORE INSERT ON cleave_internal.shard
    WHEN (NOT cleave_internal.is_own_work())
    EXECUTE FUNCTION cleave_internal.restore_into_empty_catalog();
CREATE OR REPLACE TRIGGER restoring BEFORE INSERT ON cleave_internal.distributed_table
    WHEN (NOT cleave_internal.is_own_work())
    EXECUTE FUNCTION cleave_internal.restore_into_empty_catalog();
ALTER TABLE cleave_internal.shard ENABLE ALWAYS TRIGGER restored, ENABLE ALWAYS TRIGGER restoring;
ALTER TABLE cleave_internal.distributed_table ENABLE ALWAYS TRIGGER restoring;
