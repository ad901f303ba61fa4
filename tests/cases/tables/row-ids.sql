-- A statement that finds rows by ctid touches the rows that it chose, and no others.
-- setup
CREATE TABLE t (id int PRIMARY KEY, kind int NOT NULL, note text);
INSERT INTO t SELECT g, g % 20, 'kept' FROM generate_series(1, 200) g;
CREATE FUNCTION one_by_one(wanted int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    place tid;
    changed int := 0;
BEGIN
    FOR place IN SELECT ctid FROM t WHERE kind = wanted FOR UPDATE LOOP
        UPDATE t SET note = note || '+' WHERE ctid = place::text::tid RETURNING ctid INTO STRICT place;
        UPDATE t SET id = id + 1000 WHERE ctid = place RETURNING ctid INTO STRICT place;
        changed := changed + (SELECT count(*) FROM t WHERE ctid = place AND kind = wanted);
    END LOOP;
    RETURN changed;
END $$;
CREATE TABLE chosen (place tid);
GRANT SELECT, DELETE ON t TO alice;
-- during
DELETE FROM t WHERE ctid IN (SELECT ctid FROM t WHERE kind = 19 LIMIT 100) RETURNING id
-- after
SELECT count(DISTINCT ctid) = count(*) FROM t
DELETE FROM t WHERE ctid IN (SELECT ctid FROM t WHERE kind = 1 LIMIT 100) RETURNING id
DELETE FROM t WHERE ctid = ANY (ARRAY(SELECT ctid FROM t WHERE kind = 2)) RETURNING id
UPDATE t SET note = 'one' WHERE ctid = (SELECT ctid FROM t WHERE id = 50) RETURNING id
WITH batch AS (SELECT ctid FROM t WHERE kind = 3 ORDER BY id LIMIT 4 FOR UPDATE SKIP LOCKED) DELETE FROM t USING batch WHERE t.ctid = batch.ctid RETURNING id
UPDATE t SET note = 'others' WHERE kind = 4 AND ctid NOT IN (SELECT ctid FROM t WHERE id < 100) RETURNING id
SELECT count(*) FROM t a LEFT JOIN t b ON a.ctid = b.ctid AND b.kind = 5 WHERE b.ctid IS NULL
SELECT count(*) FROM t a WHERE EXISTS (SELECT FROM t b WHERE b.ctid = a.ctid AND b.id <> a.id)
SELECT count(*) FROM (SELECT FROM t GROUP BY ctid) s
WITH gone AS (DELETE FROM t a USING t b WHERE a.kind = 6 AND b.kind = 6 AND a.ctid < b.ctid RETURNING 1) SELECT count(*) FROM gone
DELETE FROM t WHERE kind = 6 RETURNING kind
CREATE VIEW placed AS SELECT ctid AS place, id FROM t
CREATE FUNCTION places(wanted int) RETURNS SETOF tid STABLE LANGUAGE sql AS 'SELECT place FROM placed WHERE id = wanted'
DELETE FROM t WHERE ctid IN (SELECT place FROM placed WHERE id IN (7, 27)) RETURNING id
DELETE FROM t WHERE ctid IN (SELECT * FROM places(8)) RETURNING id
DROP VIEW placed
MERGE INTO t USING (SELECT ctid AS place FROM t WHERE kind = 9) s ON t.ctid = s.place WHEN MATCHED THEN UPDATE SET note = 'merged'
SELECT one_by_one(11)
WITH added AS (INSERT INTO t VALUES (500, 0, 'new') RETURNING ctid) INSERT INTO chosen TABLE added
DELETE FROM t WHERE ctid IN (TABLE chosen) RETURNING id
TRUNCATE chosen
SELECT count(*) FROM t WHERE ctid > (SELECT ctid FROM t ORDER BY ctid OFFSET 20 LIMIT 1) AND ctid <= (SELECT ctid FROM t ORDER BY ctid OFFSET 90 LIMIT 1)
SELECT count(*) FROM t WHERE ctid BETWEEN '(0,0)' AND '(4294967295,0)'
SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off
DELETE FROM t WHERE ctid IN (SELECT ctid FROM t WHERE kind = 12 LIMIT 100) RETURNING id
SELECT count(*) FROM t WHERE ctid >= (SELECT ctid FROM t ORDER BY ctid OFFSET 30 LIMIT 1)
RESET ALL; SET ROLE alice
DELETE FROM t WHERE ctid = (SELECT ctid FROM t WHERE id = 13) RETURNING id
RESET ROLE
