-- What a zone's abbreviation means depends on the session, although the functions are immutable.
-- setup
CREATE TABLE t (id int PRIMARY KEY, at timestamptz, local timestamp);
INSERT INTO t SELECT g, '2026-01-01 00:00Z'::timestamptz + g * interval '1 hour' FROM generate_series(1, 20) g;
-- after
SET TimeZone = 'Asia/Shanghai'
UPDATE t SET local = at AT TIME ZONE 'CST' WHERE id = 1
SELECT id FROM t WHERE date_trunc('day', at, 'CST') = '2025-12-31 16:00Z'
SET timezone_abbreviations = 'Australia'
UPDATE t SET local = at AT TIME ZONE 'EST' WHERE id = 2
SELECT id, local FROM t WHERE at AT TIME ZONE 'Asia/Tokyo' < '2026-01-01 12:00'
