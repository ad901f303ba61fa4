"""Checks that the manual and the product name the same things.

Usage: check_names.py CONNINFO, of a database with the extension
"""

import pathlib
import re
import subprocess
import sys

PUBLIC_NAMES = """
    WITH view AS (SELECT oid, relname FROM pg_class WHERE relnamespace = 'cleave'::regnamespace),
         function AS (
             SELECT p.* FROM pg_proc p
             JOIN pg_depend ON (classid, objid, deptype) = (p.tableoid, p.oid, 'e')
             JOIN pg_extension e ON e.oid = refobjid
             WHERE extname = 'cleave' AND pronamespace::regnamespace::text IN ('cleave', 'pg_catalog'))
    SELECT oid::regclass::text FROM view
    UNION SELECT attname FROM pg_attribute JOIN view ON attrelid = oid
    UNION SELECT replace(oid::regproc::text, '"', '') FROM function
    UNION SELECT unnest(proargnames) FROM function
    UNION SELECT name FROM pg_settings WHERE name LIKE 'cleave.%'
"""
# Files, and names in Avro's schemas.
NOT_SQL = {"cleave.so", "cleave.control", "cleave.name", "cleave.Misfit"}
# Not in pg_settings, because it may hold a password.
HIDDEN = {"cleave.node_conninfo"}


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def words_of(text):
    return set(re.findall(r"--[\w-]+|cleave\.\w+|\w+", text))


def sql_problems(conninfo, pages):
    names = set(output_of("psql", "-XAt", "-d", conninfo, "-c", PUBLIC_NAMES).split())
    for name in HIDDEN:
        output_of("psql", "-X", "-d", conninfo, "-c", f"SHOW {name}")
        names.add(name)
    words = words_of("\n".join(pages.values()))
    for name in sorted(names - words):
        yield f"the manual does not name {name}"
    for word in sorted(words - names - NOT_SQL):
        if word.startswith("cleave."):
            yield f"the manual names {word}, which does not exist"


def program_problems(pages):
    commands = output_of("cleave", "--help").split("Commands:")[1].split("\n\n")[0]
    for command in re.findall(r"^  (\w+)", commands, re.MULTILINE):
        if f"`cleave {command}`" not in pages["reference"]:
            yield f"the reference does not name cleave {command}"
        options = set(
            re.findall(r"^  (--[\w-]+)", output_of("cleave", command, "--help"), re.MULTILINE)
        )
        page = command if command in pages else "reference"
        for option in sorted(options - words_of(pages[page])):
            yield f"{page}.md does not name cleave {command} {option}"


def main(conninfo):
    pages = {path.stem: path.read_text() for path in pathlib.Path("docs").glob("*.md")}
    sys.exit("\n".join([*sql_problems(conninfo, pages), *program_problems(pages)]) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
