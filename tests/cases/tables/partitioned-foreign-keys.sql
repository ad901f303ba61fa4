-- key: tenant
-- nodes: one
-- setup
CREATE TABLE tenants (id int PRIMARY KEY);
INSERT INTO tenants SELECT generate_series(0, 6);
CREATE TABLE t (tenant int REFERENCES tenants ON DELETE CASCADE, id int, PRIMARY KEY (tenant, id)) PARTITION BY RANGE (id);
CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (20);
CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (20) TO (100);
INSERT INTO t SELECT g % 7, g FROM generate_series(1, 40) g;
CREATE TABLE lines (tenant int, id int, FOREIGN KEY (tenant, id) REFERENCES t ON DELETE CASCADE);
INSERT INTO lines TABLE t;
CREATE TABLE pins (tenant int, id int, FOREIGN KEY (tenant, id) REFERENCES t_low);
INSERT INTO pins VALUES (3, 3);
-- during
DELETE FROM tenants WHERE id = 1
-- after
DELETE FROM tenants WHERE id = 2
DELETE FROM t WHERE id = 3
INSERT INTO t VALUES (9, 50)
INSERT INTO lines VALUES (4, 99)
INSERT INTO pins VALUES (4, 25)
