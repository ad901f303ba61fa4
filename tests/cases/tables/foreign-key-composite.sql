-- Each referential action, from a plain and from a partitioned table, also when the key moves.
-- key: tenant
-- nodes: one
-- setup
CREATE TABLE kinds (a int, b text, PRIMARY KEY (b, a));
INSERT INTO kinds SELECT g, 'k' FROM generate_series(1, 4) g;
CREATE TABLE t (gone int, tenant int, id int, a int, b text, PRIMARY KEY (id, tenant),
                FOREIGN KEY (b, a) REFERENCES kinds MATCH FULL ON UPDATE CASCADE ON DELETE SET NULL);
ALTER TABLE t DROP COLUMN gone;
INSERT INTO t SELECT g % 5, g, 1 + g % 4, 'k' FROM generate_series(1, 40) g;
CREATE TABLE notes (tenant int, id int,
                    FOREIGN KEY (tenant, id) REFERENCES t (tenant, id) ON DELETE SET NULL (id) ON UPDATE CASCADE);
INSERT INTO notes SELECT tenant, id FROM t;
CREATE TABLE pins (tenant int, id int, FOREIGN KEY (id, tenant) REFERENCES t ON DELETE RESTRICT)
    PARTITION BY RANGE (id);
CREATE TABLE pins_low PARTITION OF pins FOR VALUES FROM (0) TO (35);
CREATE TABLE pins_high PARTITION OF pins DEFAULT;
INSERT INTO pins SELECT tenant, id FROM t WHERE id > 30;
-- during
UPDATE kinds SET a = 10 WHERE a = 1
DELETE FROM t WHERE id = 1
-- after
DELETE FROM kinds WHERE a = 2
UPDATE kinds SET b = 'm' WHERE a = 3
INSERT INTO t VALUES (1, 100, 4, NULL)
DELETE FROM t WHERE id = 2
DELETE FROM t WHERE id = 31
DELETE FROM t WHERE id = 39
INSERT INTO pins VALUES (9, 99)
UPDATE t SET tenant = tenant + 7 WHERE id BETWEEN 10 AND 20
