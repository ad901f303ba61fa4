-- The policy hides most rows from the owner too, and the copy must still take them all.
-- key: tenant
-- setup
CREATE TABLE t (tenant int, id int, secret text, PRIMARY KEY (tenant, id));
INSERT INTO t SELECT g % 4, g, 's' || g FROM generate_series(1, 60) g;
ALTER TABLE t OWNER TO alice, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own_tenant ON t USING (tenant = current_setting('app.tenant')::int);
CREATE POLICY small_ids ON t AS RESTRICTIVE FOR INSERT TO bob WITH CHECK (id < 1000);
GRANT SELECT (tenant, id), INSERT, UPDATE (secret) ON t TO bob;
-- during
SET app.tenant = 1; SET ROLE alice
UPDATE t SET secret = 'seen'
RESET ROLE
DELETE FROM t WHERE id = 2
-- after
SET ROLE alice
SELECT * FROM t
INSERT INTO t VALUES (2, 100, 'other tenant')
SET ROLE bob
SELECT id FROM t
SELECT secret FROM t
INSERT INTO t VALUES (1, 101, 'mine')
INSERT INTO t VALUES (1, 1001, 'too large')
UPDATE t SET secret = 'bob' WHERE id = 5
DELETE FROM t
