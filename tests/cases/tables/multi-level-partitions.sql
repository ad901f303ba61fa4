-- key: tenant
-- setup
CREATE TABLE t (tenant int, region text, year int, n int CHECK (n >= 0), PRIMARY KEY (tenant, region, year))
    PARTITION BY LIST (region);
CREATE TABLE t_eu PARTITION OF t FOR VALUES IN ('eu') PARTITION BY RANGE (year);
CREATE TABLE t_eu_old PARTITION OF t_eu (n DEFAULT 77) FOR VALUES FROM (MINVALUE) TO (2020);
CREATE SCHEMA elsewhere;
CREATE TABLE elsewhere.t_eu_new (gone int, n int CONSTRAINT t_n_check CHECK (n >= 0) CHECK (n < 1000),
                                 year int NOT NULL, region text NOT NULL, tenant int NOT NULL);
ALTER TABLE elsewhere.t_eu_new DROP COLUMN gone;
ALTER TABLE t_eu ATTACH PARTITION elsewhere.t_eu_new FOR VALUES FROM (2020) TO (MAXVALUE);
CREATE TABLE t_none PARTITION OF t FOR VALUES IN ('none') PARTITION BY RANGE (year);
CREATE TABLE t_rest PARTITION OF t DEFAULT;
CREATE INDEX ON t (n);
CREATE INDEX ON t_rest (year);
CREATE TABLE audit (n int);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (NEW.n); RETURN NULL; END';
INSERT INTO t SELECT g % 7, (ARRAY['eu', 'us', 'eu'])[1 + g % 3], 1995 + g, g FROM generate_series(1, 50) g;
CREATE TRIGGER on_root AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER on_leaf AFTER INSERT ON t_rest FOR EACH ROW EXECUTE FUNCTION note();
-- during
UPDATE t SET region = 'us' WHERE n IN (2, 30)
UPDATE t SET year = year + 100 WHERE n = 3
TRUNCATE t_eu_old
INSERT INTO t_eu_old (tenant, region, year) VALUES (1, 'eu', 1900)
-- after
INSERT INTO t_eu_old (tenant, region, year) VALUES (2, 'eu', 1900) RETURNING n
INSERT INTO t_eu_old VALUES (2, 'us', 1900, 1)
INSERT INTO t VALUES (1, 'eu', 2500, 1000)
INSERT INTO t VALUES (1, 'none', 2000, 1)
INSERT INTO t VALUES (1, 'asia', 2000, 1)
UPDATE t SET region = 'eu' WHERE n = 4
