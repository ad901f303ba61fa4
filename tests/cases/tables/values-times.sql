-- setup
CREATE TABLE t (id int PRIMARY KEY, day date, at timestamp, zoned timestamptz, clock timetz, span interval, months interval year to month);
INSERT INTO t VALUES
    (1, '2025-03-04', '2025-03-04 05:06:07.000008', '2025-10-26 02:30+02', '24:00+15:59', '-1 day +2 hours', '-1 year 2 months'),
    (2, 'infinity', '-infinity', '1883-11-18 12:00+00', '00:00-03:30', '-1 year -2 months -3 days -04:05:06.7', '0'),
    (3, '4713-01-01 BC', '294276-12-31 23:59:59', '0001-01-01 00:00+00 BC', NULL, '720 hours', NULL);
-- during
SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard; SET TimeZone = 'Asia/Kolkata'
INSERT INTO t SELECT id + 10, day, at, zoned, clock, span, months FROM t
INSERT INTO t VALUES (20, '03/04/2025', '03/04/2025 01:00', '03/04/2025 01:00', '01:00+05:30', '-1 2:03:04', '1-2')
