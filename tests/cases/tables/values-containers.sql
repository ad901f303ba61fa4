-- setup
CREATE TYPE pair AS (a int, gone int, b text[]);
CREATE TYPE floatrange AS RANGE (subtype = float8);
CREATE TABLE t (id int PRIMARY KEY, grid int[], names text[], p pair, ps pair[], r floatrange, days datemultirange,
                shape polygon, address inet, mac macaddr8);
INSERT INTO t VALUES
    (1, '[-2:-1][5:6]={{1,2},{NULL,4}}', '{NULL,"NULL",""," a,b "}', (1, 2, '{x}'), ARRAY[(NULL, NULL, NULL)::pair, NULL],
     '(-0,0.30000000000000004]', '{[2025-01-01,2025-02-01),[2025-03-01,)}', '((0,0),(0.1,1e-300),(1,0))', '::1/64', '08:00:2b:01:02:03'),
    (2, '{}', '[0:0]={a}', (NULL, NULL, NULL), '{}', 'empty', '{}', NULL, '10.1.2.3/8', NULL);
ALTER TYPE pair DROP ATTRIBUTE gone, ADD ATTRIBUTE c int;
-- during
INSERT INTO t SELECT id + 10, grid, names, p, ps, r, days, shape, address, mac FROM t
UPDATE t SET p.c = 3, grid[-2][5] = 9 WHERE id = 1
