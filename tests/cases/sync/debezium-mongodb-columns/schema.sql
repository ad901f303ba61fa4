CREATE TABLE public.t (
  id text PRIMARY KEY,
  name text,
  qty bigint,
  amount numeric,
  at timestamptz,
  bin bytea,
  tags text[],
  doc jsonb
);
