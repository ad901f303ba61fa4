-- since: 18
-- setup
CREATE TABLE prices (item int4range, valid daterange, PRIMARY KEY (item, valid WITHOUT OVERLAPS));
INSERT INTO prices VALUES ('[1,2)', '[2020-01-01,2021-01-01)'), ('[1,2)', '[2021-01-01,2022-01-01)');
CREATE TABLE t (id int PRIMARY KEY, item int4range, valid daterange,
                FOREIGN KEY (item, PERIOD valid) REFERENCES prices);
INSERT INTO t SELECT g, '[1,2)', '[2020-06-01,2021-06-01)' FROM generate_series(1, 10) g;
-- after
INSERT INTO t VALUES (11, '[1,2)', '[2020-02-01,2021-12-01)')
INSERT INTO t VALUES (12, '[1,2)', '[2021-02-01,2022-12-01)')
DELETE FROM prices WHERE valid @> date '2021-03-01'
