CREATE TABLE public.t (
  id bigint PRIMARY KEY,
  doc jsonb
);
