-- One of these takes the place of pg_get_publication_tables() in every plan, so everyone may call
-- them. The first has that function's form in PostgreSQL 15, and the second its later one.
CREATE FUNCTION cleave_internal.publication_tables(
    pubname text, OUT relid oid, OUT attrs int2vector, OUT qual pg_node_tree)
    RETURNS SETOF record STABLE STRICT
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_publication_tables';

CREATE FUNCTION cleave_internal.tables_of_publications(
    VARIADIC pubname text[], OUT pubid oid, OUT relid oid, OUT attrs int2vector, OUT qual pg_node_tree)
    RETURNS SETOF record STABLE STRICT
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_tables_of_publications';
