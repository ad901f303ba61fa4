// What a session does next. A scene ends as the superuser, outside any transaction.

#include "extension/query/differential/grammar.h"

namespace cleave::test::differential {
namespace {

// clang-format off
constexpr Rule kScenes[] = {
  {"scene", 50, "{query}"},
  {"scene", 24, "{write}"},
  {"scene", 7, "{ddl}"},
  {"scene", 3, "{passing_ddl}"},
  {"scene", 1, "{upkeep}"},
  {"scene", 4, "{as_role}"},
  {"scene", 7, "{setting}"},
  {"scene", 5, "{transaction}"},
  {"scene", 3, "{cursor}"},
  {"scene", 5, "{prepared}"},
  {"scene", 2, "{function}"},
  {"scene", 1, "{reshape}"},
  {"scene", 1, "[a:table] COPY (SELECT {outputs} FROM {a} WHERE {filter}) TO STDOUT"},
  {"statement", 1, "{query}"},
  {"statement", 1, "{write}"},

  {"setting", 3, "{search_path}"},
  {"setting", 3, "SET TimeZone = {time_zone}"},
  {"setting", 2, "SET DateStyle = {date_style}"},
  {"setting", 1, "SET IntervalStyle = {interval_style}"},
  {"setting", 1, "SET extra_float_digits = {float_digits}"},
  {"setting", 1, "SET bytea_output = {bytea_style}"},
  {"setting", 1, "SET default_text_search_config = '{configuration}'"},
  {"setting", 1, "SET timezone_abbreviations = {abbreviations}"},
  {"setting", 1, "SET pg_trgm.similarity_threshold = 0.{digit}"},
  {"setting", 1, "SET standard_conforming_strings = {switch}"},
  {"setting", 1, "SET cleave.enable_routing = {mostly_on}"},
  {"setting", 4, "SET {planner_setting} = {switch}"},
  {"search_path", 3, "SET search_path = public, ext"},
  {"search_path", 2, "SET search_path = public"},
  {"search_path", 1, "SET search_path = public, decoy, pg_catalog, ext"},
  {"time_zone", 2, "{zone}"}, {"time_zone", 1, "'Asia/Kathmandu'"}, {"time_zone", 1, "-3.5"},
  {"date_style", 1, "ISO, MDY"}, {"date_style", 1, "SQL, DMY"}, {"date_style", 1, "German"}, {"date_style", 1, "Postgres, MDY"},
  {"interval_style", 1, "postgres"}, {"interval_style", 1, "sql_standard"}, {"interval_style", 1, "iso_8601"},
  {"float_digits", 1, "1"}, {"float_digits", 1, "0"}, {"float_digits", 1, "-3"},
  {"bytea_style", 1, "hex"}, {"bytea_style", 1, "escape"},
  {"abbreviations", 1, "'Default'"}, {"abbreviations", 1, "'Australia'"},
  {"digit", 1, "1"}, {"digit", 1, "2"}, {"digit", 1, "5"}, {"digit", 1, "9"},
  {"switch", 1, "on"}, {"switch", 1, "off"},
  {"mostly_on", 3, "on"}, {"mostly_on", 1, "off"},
  {"planner_setting", 2, "enable_seqscan"}, {"planner_setting", 1, "enable_hashjoin"},
  {"planner_setting", 1, "enable_hashagg"}, {"planner_setting", 1, "enable_nestloop"},
  {"planner_setting", 1, "enable_partitionwise_join"}, {"planner_setting", 1, "enable_partitionwise_aggregate"},

  {"begin", 3, "BEGIN"}, {"begin", 1, "BEGIN ISOLATION LEVEL REPEATABLE READ"},
  {"end", 3, "COMMIT"}, {"end", 1, "ROLLBACK"},
  {"transaction", 3, "[a:table] {begin}\n {write}\n {statement}\n {query}\n {end}"},
  {"transaction", 4, R"([a:table]
    {begin}
    {statement}
    SAVEPOINT first
    {write}
    {query}
    ROLLBACK TO first
    SAVEPOINT second
    {write}
    RELEASE second
    {query}
    {end})"},
  {"transaction", 1, R"([a:table]
    {begin}
    SAVEPOINT first
    {setting}
    {statement}
    ROLLBACK TO first
    {statement}
    {end})"},
  {"transaction", 2, R"([a:table]
    BEGIN
    {write}
    SET CONSTRAINTS ALL IMMEDIATE
    SAVEPOINT first
    {ddl}
    {statement}
    {keep_or_undo}
    {statement}
    {end})"},
  {"keep_or_undo", 1, "RELEASE first"}, {"keep_or_undo", 1, "ROLLBACK TO first"},
  {"transaction", 1, "[a:child] BEGIN\n TRUNCATE {a.name}\n {insert}\n {query}\n {end}"},

  {"cursor", 3, R"([a:table]
    BEGIN
    DECLARE walk CURSOR FOR SELECT {a.id}, {output flat} FROM {a} WHERE {a.id} % 4 = 0 OR {bool flat} ORDER BY {a.id} FOR UPDATE
    FETCH walk
    {at_cursor @a}
    FETCH 2 FROM walk /* in order */
    {at_cursor @a}
    {end})"},
  {"cursor", 2, R"([a:keyed]
    BEGIN
    DECLARE walk CURSOR FOR SELECT {a.id} FROM {a} WHERE {a.k} = {a.known_key} AND {a.id} = {a.known_id} FOR UPDATE
    FETCH walk
    {at_cursor @a}
    {at_cursor @a}
    {end})"},
  // A cursor does not see what is written after it was declared.
  {"cursor", 1, R"([a:table]
    BEGIN
    DECLARE walk SCROLL CURSOR FOR SELECT {a.id}, {outputs flat} FROM {a} ORDER BY {a.id}
    {write}
    FETCH 9 FROM walk /* in order */
    FETCH BACKWARD 4 FROM walk /* in order */
    {end})"},

  {"prepared", 1, R"([a:table, p:key_parameter, q:parameter, r:parameter]
    SET plan_cache_mode = {plan_mode}
    PREPARE again ({key_type}, {q.name}, {r.name}) AS {repeatable @}
    EXECUTE again ({a.known_key}, {q.literal}, {r.literal})
    {execute}
    {meanwhile}
    {execute}
    DEALLOCATE again)"},
  {"plan_mode", 4, "force_generic_plan"}, {"plan_mode", 1, "auto"},
  {"repeatable", 6, "{query}"}, {"repeatable", 3, "{update}"}, {"repeatable", 1, "{delete}"},
  {"execute", 1, "EXECUTE again ({a.some_key}, {q.literal}, {r.literal})"},
  {"meanwhile", 6, "{execute}"}, {"meanwhile", 4, "{setting}"}, {"meanwhile", 3, "{write}"},
  {"meanwhile", 1, "{reshape}"},
  {"meanwhile", 2, "SET ROLE alice\n {execute}\n RESET ROLE"},
  {"meanwhile", 1, "ANALYZE {a.name}"},

  // A stable function does not see what the statement that calls it has written.
  {"function", 2, R"([a:table, p:key_parameter]
    CREATE FUNCTION look({key_type}) RETURNS bigint STABLE LANGUAGE {language_and_body}
    SELECT id, look(k) FROM {a.name} WHERE id % 3 = 0
    UPDATE {a.name} SET id = id WHERE id % 5 = 0 RETURNING id, look(k)
    DROP FUNCTION look)"},
  {"language_and_body", 1, "sql AS $f$ SELECT count(*) FROM {a} WHERE {a.k} = $1 AND {bool} $f$"},
  {"language_and_body", 1, "plpgsql AS $f$ BEGIN RETURN (SELECT count(*) FROM {a} WHERE {a.k} = $1 OR {bool}); END $f$"},
  {"function", 2, R"([a:table]
    DO $f$ BEGIN UPDATE {a} SET {assignment} WHERE {filter}; BEGIN DELETE FROM {a} WHERE {few}; RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN UPDATE {a} SET {assignment} WHERE {filter}; END; END $f$)"},
  {"function", 1, R"([a:table]
    DO $f$ DECLARE r record; BEGIN FOR r IN SELECT {a.id}, {a.k} FROM {a} WHERE {few} ORDER BY {a.id} LOOP UPDATE {a} SET {assignment} WHERE {a.k} = r.k AND {a.id} = r.id; END LOOP; END $f$)"},
};
// clang-format on

}  // namespace

Rules scene_rules() { return kScenes; }

}  // namespace cleave::test::differential
