-- The owner's functions name others without a schema, in an index, a check and a generated column.
-- Later versions build indexes with only system names visible.
-- until: 16
-- setup
CREATE FUNCTION inner_fold(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT lower($1)';
CREATE FUNCTION fold(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN inner_fold($1); END';
CREATE FUNCTION inlined(text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT inner_fold($1)';
CREATE TABLE t (id int PRIMARY KEY, v text CHECK (fold(v) <> 'bad'), folded text GENERATED ALWAYS AS (fold(v)) STORED);
CREATE INDEX t_pathbound_partial ON t (fold(v)) WHERE inlined(v) <> 'none';
CREATE INDEX t_pathbound ON t (inlined(v));
CREATE STATISTICS t_folded ON (fold(v)) FROM t;
INSERT INTO t SELECT g, 'V' || g FROM generate_series(1, 30) g;
ALTER TABLE t OWNER TO alice;
-- during
UPDATE t SET v = 'Changed' WHERE id < 4
INSERT INTO t VALUES (40, 'New')
-- after
SET enable_seqscan = off
SELECT id FROM t WHERE inlined(v) = 'changed'
INSERT INTO t VALUES (41, 'BAD')
