-- Made by make record-release.
CREATE TABLE public.events (
    what text
)
PARTITION BY HASH (cleave_internal.drawn_key('public.events'::regclass, cleave_internal.no_key()));
CREATE TABLE public.events_100001 (
    what text
);
CREATE TABLE public.events_100002 (
    what text
);
CREATE TABLE public.expected_orders (
    id integer,
    note text,
    price numeric,
    tags text[],
    at date
);
CREATE TABLE public.orders (
    id integer NOT NULL,
    note text,
    price numeric,
    tags text[],
    at date
)
PARTITION BY HASH (id);
CREATE TABLE public.orders_100003 (
    id integer NOT NULL,
    note text,
    price numeric,
    tags text[],
    at date
);
CREATE TABLE public.orders_100004 (
    id integer NOT NULL,
    note text,
    price numeric,
    tags text[],
    at date
);
CREATE VIEW public.users_view AS
 SELECT tables.table_name,
    tables.shard_count
   FROM cleave.tables;
ALTER TABLE ONLY public.events ATTACH PARTITION public.events_100001 FOR VALUES WITH (modulus 2, remainder 0);
ALTER TABLE ONLY public.events ATTACH PARTITION public.events_100002 FOR VALUES WITH (modulus 2, remainder 1);
ALTER TABLE ONLY public.orders ATTACH PARTITION public.orders_100003 FOR VALUES WITH (modulus 2, remainder 0);
ALTER TABLE ONLY public.orders ATTACH PARTITION public.orders_100004 FOR VALUES WITH (modulus 2, remainder 1);
INSERT INTO public.expected_orders VALUES(1, 'n1', 0.25000000000000000000, '{a,NULL}', '2026-01-02'),(2, 'n2', 0.50000000000000000000, '{a,NULL}', '2026-01-03'),(3, 'n3', 0.75000000000000000000, '{a,NULL}', '2026-01-04'),(4, 'n4', 1.00000000000000000000, '{a,NULL}', '2026-01-05'),(5, 'n5', 1.2500000000000000, '{a,NULL}', '2026-01-06'),(6, 'n6', 1.5000000000000000, '{a,NULL}', '2026-01-07'),(7, 'n7', 1.7500000000000000, '{a,NULL}', '2026-01-08'),(8, 'n8', 2.0000000000000000, '{a,NULL}', '2026-01-09'),(9, 'n9', 2.2500000000000000, '{a,NULL}', '2026-01-10'),(10, 'n10', 2.5000000000000000, '{a,NULL}', '2026-01-11'),(11, 'n11', 2.7500000000000000, '{a,NULL}', '2026-01-12'),(12, 'n12', 3.0000000000000000, '{a,NULL}', '2026-01-13'),(13, 'queued é', 1.50, '{b}', 'infinity'),(14, NULL, NULL, NULL, NULL);
INSERT INTO public.orders_100003 VALUES(1, 'n1', 0.25000000000000000000, '{a,NULL}', '2026-01-02'),(2, 'n2', 0.50000000000000000000, '{a,NULL}', '2026-01-03'),(12, 'n12', 3.0000000000000000, '{a,NULL}', '2026-01-13');
INSERT INTO public.orders_100004 VALUES(3, 'n3', 0.75000000000000000000, '{a,NULL}', '2026-01-04'),(4, 'n4', 1.00000000000000000000, '{a,NULL}', '2026-01-05'),(5, 'n5', 1.2500000000000000, '{a,NULL}', '2026-01-06'),(6, 'n6', 1.5000000000000000, '{a,NULL}', '2026-01-07'),(7, 'n7', 1.7500000000000000, '{a,NULL}', '2026-01-08'),(8, 'n8', 2.0000000000000000, '{a,NULL}', '2026-01-09'),(9, 'n9', 2.2500000000000000, '{a,NULL}', '2026-01-10'),(10, 'n10', 2.5000000000000000, '{a,NULL}', '2026-01-11'),(11, 'n11', 2.7500000000000000, '{a,NULL}', '2026-01-12');
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.orders_100003
    ADD CONSTRAINT orders_pkey_100003 PRIMARY KEY (id);
ALTER TABLE ONLY public.orders_100004
    ADD CONSTRAINT orders_pkey_100004 PRIMARY KEY (id);
ALTER INDEX public.orders_pkey ATTACH PARTITION public.orders_pkey_100003;
ALTER INDEX public.orders_pkey ATTACH PARTITION public.orders_pkey_100004;
INSERT INTO cleave_internal.distributed_table OVERRIDING SYSTEM VALUE SELECT ('(public.orders,hash,id,2,f)'::cleave_internal.distributed_table).*;
INSERT INTO cleave_internal.distributed_table OVERRIDING SYSTEM VALUE SELECT ('(public.events,random,,1,f)'::cleave_internal.distributed_table).*;
INSERT INTO cleave_internal.job OVERRIDING SYSTEM VALUE SELECT ('(1,distribute,public.events,10,done,done,t,f,,,,,,0,0,,,0,,,,,,,,,,"2026-12-25 20:42:51.54886+00","2026-12-25 20:42:51.619615+00",)'::cleave_internal.job).*;
INSERT INTO cleave_internal.job OVERRIDING SYSTEM VALUE SELECT ('(2,distribute,public.orders,10,done,done,t,f,,,,,,12,12,,,0,10,,,,,,,,,"2026-12-25 20:42:51.668414+00","2026-12-25 20:42:51.944591+00","{7723344926465794198/00000001,7723344926465794198/00000001}")'::cleave_internal.job).*;
INSERT INTO cleave_internal.job OVERRIDING SYSTEM VALUE SELECT ('(3,drain,,10,done,done,t,f,,,,,,12,12,,,0,12.8,,,,,,,,,"2026-12-25 20:42:52.012737+00","2026-12-25 20:42:52.249614+00","{7723344926465794198/00000001,7723344926465794198/00000001}")'::cleave_internal.job).*;
INSERT INTO cleave_internal.job OVERRIDING SYSTEM VALUE SELECT ('(4,split,public.orders,10,copying,,t,t,,,,,,0,,0,,0,,,,,,,,,,"2026-12-25 20:42:52.392779+00",,{7723344926465794198/00000001})'::cleave_internal.job).*;
INSERT INTO cleave_internal.job_source OVERRIDING SYSTEM VALUE SELECT ('(12,4,public.orders,public.orders_100003,100003,,0,17188,)'::cleave_internal.job_source).*;
INSERT INTO cleave_internal.job_table OVERRIDING SYSTEM VALUE SELECT ('(public.orders,4,id,2,f,{id},cf2c179f235ba5b41e1c770bac99680268c8858fee5e16d4f5fae8dfc13c12f1,"""$user"", public",t,,,)'::cleave_internal.job_table).*;
INSERT INTO cleave_internal.job_target OVERRIDING SYSTEM VALUE SELECT ('(100009,4,public.orders,,0,4,0,100009)'::cleave_internal.job_target).*;
INSERT INTO cleave_internal.job_target OVERRIDING SYSTEM VALUE SELECT ('(100010,4,public.orders,,0,4,2,100010)'::cleave_internal.job_target).*;
INSERT INTO cleave_internal.membership OVERRIDING SYSTEM VALUE SELECT ('(5a8d1b3b-6d32-4a9e-8cb5-bb26a1829a51,0)'::cleave_internal.membership).*;
INSERT INTO cleave_internal.shard OVERRIDING SYSTEM VALUE SELECT ('(100003,public.orders,public.orders_100003,0,2,0)'::cleave_internal.shard).*;
INSERT INTO cleave_internal.shard OVERRIDING SYSTEM VALUE SELECT ('(100004,public.orders,public.orders_100004,0,2,1)'::cleave_internal.shard).*;
INSERT INTO cleave_internal.shard OVERRIDING SYSTEM VALUE SELECT ('(100001,public.events,public.events_100001,0,2,0)'::cleave_internal.shard).*;
INSERT INTO cleave_internal.shard OVERRIDING SYSTEM VALUE SELECT ('(100002,public.events,public.events_100002,0,2,1)'::cleave_internal.shard).*;
INSERT INTO cleave_internal.batch OVERRIDING SYSTEM VALUE SELECT (E'(1,25573904,1,public.orders,postgres,"""$user"", public","{1,id,integer,2,note,pg_catalog.text,3,price,numeric,4,tags,pg_catalog.text[],5,at,pg_catalog.date}",2,96,3003135005,"2026-12-25 20:42:51.945434+00",,"\\\\x000562000000040000000d620000000971756575656420c3a9620000000c00020000000000020001138862000000190000000100000000000000190000000100000001000000016262000000047fffffff000562000000040000000e6e6e6e6e",-)'::cleave_internal.batch).*;
INSERT INTO cleave_internal.queue_total OVERRIDING SYSTEM VALUE SELECT ('(public.orders,1,98,1,2,96,0)'::cleave_internal.queue_total).*;
SELECT setval('cleave_internal.colocation_id_seq', 2);
SELECT setval('cleave_internal.job_job_id_seq', 4);
SELECT setval('cleave_internal.job_source_source_id_seq', 12);
SELECT setval('cleave_internal.node_node_id_seq', 1);
SELECT setval('cleave_internal.shard_id_seq', 100010);
UPDATE cleave_internal.job_source SET known_as = relation;
