CREATE TABLE public.t (
  id integer,
  part text,
  name text,
  spot point,
  PRIMARY KEY (id, part)
);
