CREATE TABLE public.t (
  id integer PRIMARY KEY,
  amount numeric,
  approx numeric(6,2),
  bin bytea,
  size text,
  tags text[],
  yr smallint,
  span interval,
  flag boolean,
  spot point
);
