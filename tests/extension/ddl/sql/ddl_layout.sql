-- Shards cannot be taken from their table, and cleave's catalog forgets what is dropped.
SET client_min_messages = warning;
\pset format unaligned
\pset tuples_only on
CREATE ROLE alice;
CREATE SCHEMA other;
CREATE TABLE t (id int PRIMARY KEY, n int);
INSERT INTO t SELECT g, g FROM generate_series(1, 8) g;
SELECT FROM create_distributed_table('t', 'id', shard_count => 2);
CREATE VIEW recorded AS SELECT (SELECT count(*) FROM cleave_internal.distributed_table) AS tables,
    (SELECT count(*) FROM cleave_internal.shard) AS shards,
    EXISTS (TABLE cleave_internal.horizon) AS horizons;

DROP TABLE t_100001;
ALTER TABLE t DETACH PARTITION t_100001;
ALTER TABLE t DETACH PARTITION t_100001 CONCURRENTLY;
CREATE TABLE extra PARTITION OF t FOR VALUES WITH (MODULUS 4, REMAINDER 0);
CREATE TABLE extra (LIKE t);
ALTER TABLE t ATTACH PARTITION extra FOR VALUES WITH (MODULUS 4, REMAINDER 0);
ALTER TABLE t_100001 OWNER TO alice;
ALTER TABLE t_100001 SET SCHEMA other;
ALTER TABLE t_100001 SET UNLOGGED;
ALTER TABLE t_100001 SET ACCESS METHOD heap;
ALTER TABLE t_100001 REPLICA IDENTITY NOTHING;
ALTER TABLE t SET UNLOGGED;
ALTER TABLE t SET ACCESS METHOD columnar;
ALTER TABLE t ADD EXCLUDE (id WITH =);
ALTER TABLE t DROP id;
ALTER TABLE t ALTER id TYPE bigint;
DROP EXTENSION cleave CASCADE;
DROP SCHEMA cleave_internal CASCADE;
DROP TABLE cleave_internal.shard CASCADE;
SET ROLE alice;
DROP TABLE t_100001;
RESET ROLE;
SELECT count(*) FROM t;

-- One shard can be tuned and maintained.
ALTER TABLE t_100001 SET (fillfactor = 50);
VACUUM FULL t_100001;
VACUUM FULL cleave_internal.shard;

TABLE recorded;
BEGIN;
DROP TABLE t_100001, t;
TABLE recorded;
ROLLBACK;
BEGIN;
ALTER TABLE t SET SCHEMA other;
DROP SCHEMA other CASCADE;
TABLE recorded;
ROLLBACK;
ALTER TABLE t OWNER TO alice;
DROP OWNED BY alice;
TABLE recorded;

-- A table that is plain again keeps its horizon until it is dropped.
SELECT FROM create_distributed_table('extra', 'id', shard_count => 2);
SELECT FROM undistribute_table('extra');
TABLE recorded;
DROP TABLE extra;
TABLE recorded;

CREATE TABLE extra ();
DROP VIEW recorded;
DROP EXTENSION cleave;
DROP TABLE extra;
