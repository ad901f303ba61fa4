CREATE TABLE public.t (
  id integer PRIMARY KEY,
  d date,
  ms time,
  ns time,
  at timestamp,
  cat timestamp,
  z timestamptz,
  zt timetz,
  iso timestamp,
  it time,
  dur interval,
  iv interval
);
