-- See ticket.h. Returns the id under which the link has begun to commit that transaction, if it has.
CREATE FUNCTION cleave_internal.revoke_ticket(ticket bigint, coordinators_transaction xid8) RETURNS xid8
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'cleave_revoke_ticket';

CREATE FUNCTION cleave_internal.last_answer_of_link(ticket bigint) RETURNS bytea
    LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'cleave_last_answer_of_link';
