#include "extension/upkeep/extension_scripts.h"

#include <sstream>

#include "core/base/version.h"
#include "support/process.h"
#include "support/sandbox.h"

namespace cleave::test {

// By a rename, because another test's server may be reading the same file.
void install_script(Session& server, const std::string& versions, const std::string& text) {
  const std::filesystem::path share =
      server.value<std::string>(sql("SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"));
  const std::filesystem::path draft = new_folder() / "script";
  write_file(draft, text);
  std::filesystem::permissions(draft, std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  std::filesystem::rename(draft, share / "extension" / fmt::format("cleave--{}.sql", versions));
}

std::string unchecked_create_script() {
  std::istringstream files(read_file("src/extension/schema.txt"));
  std::string script;
  for (std::string file; std::getline(files, file);) {
    if (!file.starts_with('#') && file != "catalog/version.sql") {
      script += read_file("src/extension/" + file);
    }
  }
  return script;
}

std::string update_script(const std::filesystem::path& updates, const std::string& release) {
  return output_of({"scripts/update-script", updates, release});
}

std::string MadeUpRelease::regress() {
  return R"(
      DROP TABLE cleave_internal.published_as;
      ALTER TABLE cleave_internal.queue_fault DROP failed_at;
      CREATE TABLE cleave_internal.obsolete ();
      DROP FUNCTION cleave.set_node_weight;
      DROP VIEW cleave.held_slots;
      CREATE OR REPLACE FUNCTION cleave_internal.may_read(table_name oid) RETURNS boolean
          LANGUAGE sql RETURN false;
      COMMENT ON FUNCTION cleave.flush IS NULL;)";
}

void MadeUpRelease::install(Session& server) {
  const std::filesystem::path updates = new_folder();
  const auto write_step = [&](const char* release, const char* text) {
    std::filesystem::create_directory(updates / release);
    write_file(updates / release / "step.sql", text);
  };
  write_step("0.0.8", "SELECT 'an earlier step, which must not run'::int;\n");
  write_step("0.0.9", R"(
ALTER TABLE cleave_internal.obsolete RENAME TO nearly_gone;
CREATE TABLE cleave_internal.published_as (
    shell regclass, publication name, root regclass NOT NULL, ancestors int NOT NULL,
    PRIMARY KEY (shell, publication)) WITH (user_catalog_table = true);
-- After the functions and views.
SELECT cleave_internal.watch('cleave_internal.published_as');
REVOKE EXECUTE ON FUNCTION cleave.set_node_weight FROM PUBLIC;
)");
  write_step("0.0.10", R"(
DROP TABLE cleave_internal.nearly_gone;
ALTER TABLE cleave_internal.queue_fault ADD failed_at timestamptz NOT NULL DEFAULT now();
ALTER TABLE cleave_internal.queue_fault ALTER failed_at DROP DEFAULT;
-- After the functions and views.
GRANT SELECT ON cleave.held_slots TO PUBLIC;
)");
  install_script(server, fmt::format("{}--{}", version(), kVersion), regress());
  install_script(server, fmt::format("{}--{}", kVersion, version()),
                 update_script(updates, kVersion));
}

}  // namespace cleave::test
