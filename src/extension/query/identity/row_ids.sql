-- The planner puts these in place of a distributed table's ctid, so everybody may execute them.
CREATE FUNCTION cleave_internal.row_id(shard oid, place tid) RETURNS tid
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'cleave_row_id';

-- Returns the value, unless it is a trigger's OLD.ctid or NEW.ctid, which differs from every id.
CREATE FUNCTION cleave_internal.compared_id(unused oid, row_id tid) RETURNS tid
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'cleave_compared_id';

-- Null for a row of another shard.
CREATE FUNCTION cleave_internal.place_in(shard oid, row_id tid) RETURNS tid
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'cleave_place_in';

CREATE FUNCTION cleave_internal.places_in(shard oid, row_ids tid[]) RETURNS tid[]
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'cleave_places_in';

-- Rows before the first place have lower ids than this one, and those after the last higher ones.
CREATE FUNCTION cleave_internal.first_place(shard oid, row_id tid) RETURNS tid
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'cleave_first_place';

CREATE FUNCTION cleave_internal.last_place(shard oid, row_id tid) RETURNS tid
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'cleave_last_place';
