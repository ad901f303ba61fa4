-- setup
CREATE TABLE t (id int PRIMARY KEY, f4 float4, f8 float8, n numeric, fixed numeric(8, 3), cash money, big int8, small int2);
INSERT INTO t VALUES
    (1, '-0', '-0', 1.500, 1.5, 1.01, -9223372036854775808, -32768),
    (2, 'NaN', 'NaN', 'NaN', 'NaN', '-92233720368547758.08', 9223372036854775807, 32767),
    (3, 'Infinity', '-Infinity', '-Infinity', 0, 0, 0, 0),
    (4, 1e-45, 5e-324, 1e-300, -0.001, NULL, NULL, NULL),
    (5, 3.4028235e38, 0.1::float8 + 0.2::float8, 1e300, 99999.999, 0.1, 1, 1);
-- during
SET extra_float_digits = -10
INSERT INTO t SELECT id + 10, f4, f8, n, fixed, cash, big, small FROM t
UPDATE t SET small = 5 WHERE id < 4
