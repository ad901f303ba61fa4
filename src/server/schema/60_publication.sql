-- Takes the place of pg_get_publication_tables() in every plan, so everyone may call it.
CREATE FUNCTION cleave_internal.publication_tables(
    pubname text, OUT relid oid, OUT attrs int2vector, OUT qual pg_node_tree)
    RETURNS SETOF record STABLE STRICT
    LANGUAGE c AS 'MODULE_PATHNAME', 'cleave_publication_tables';

