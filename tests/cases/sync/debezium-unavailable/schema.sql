CREATE TABLE public.t (
  id integer PRIMARY KEY,
  qty integer,
  name text,
  bin bytea,
  tags text[],
  nums integer[],
  doc jsonb
);
