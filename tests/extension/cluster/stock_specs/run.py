"""Runs PostgreSQL's own isolation specs with their tables distributed over two workers.

libpq's variables lead to the coordinator. specs.txt says which specs need more than that.
"""

import argparse
import contextlib
import dataclasses
import difflib
import fnmatch
import os
import pathlib
import random
import re
import subprocess
import sys
import time

import psycopg2

HERE = pathlib.Path(__file__).parent
SAMPLE_SIZE = 32
# A spec with more permutations takes too long for a sample.
SAMPLE_PERMUTATIONS = 25
SERIALIZATION_FAILURE = "ERROR:  could not serialize access due to read/write dependencies"


@dataclasses.dataclass
class Notes:
    """The lines of specs.txt about one spec."""

    inapplicable: bool = False
    keys: dict = dataclasses.field(default_factory=dict)
    differing: set = dataclasses.field(default_factory=set)


def read_notes(names):
    notes = {name: Notes() for name in names}
    for line in (HERE / "specs.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        pattern, verb, arguments = re.fullmatch(r"(\S+) +(\w+) *([^:]*): \S.*", line).groups()
        for name in fnmatch.filter(names, pattern):
            if verb == "inapplicable":
                notes[name].inapplicable = True
            elif verb == "plain":
                notes[name].keys.update(dict.fromkeys(arguments.split()))
            elif verb == "key":
                notes[name].keys.update(column.split(".") for column in arguments.split())
            elif verb == "differs":
                notes[name].differing.update(map(int, arguments.split()))
            else:
                sys.exit(f"specs.txt has an unknown verb in: {line}")
    return notes


def execute(database, *statements, **address):
    with contextlib.closing(psycopg2.connect(dbname=database, **address)) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


def create_cluster(database, workers):
    create = f"CREATE DATABASE {database} STRATEGY file_copy"
    execute("postgres", create)
    for port in workers:
        execute("postgres", create, host="127.0.0.1", port=port)
    execute(
        database,
        "CREATE EXTENSION cleave",
        *(f"SELECT cleave.add_node('127.0.0.1', {port})" for port in workers),
        (HERE / "harness.sql").read_text(),
    )


def run_tester(tester, database, spec, keys):
    call = f"setup {{ CALL harness.distribute(jsonb_object({array(keys)}, {array(keys.values())})) }}\n"
    at = re.search(r"^(teardown|session)\b", spec, re.MULTILINE).start()
    # As pg_regress sets them.
    settings = {"PGTZ": "America/Los_Angeles", "PGDATESTYLE": "Postgres, MDY"}
    return subprocess.run(
        [tester, f"dbname={database}"],
        input=spec[:at] + call + spec[at:],
        env=os.environ | settings | {"PGISOLATIONTIMEOUT": "30", "PGAPPNAME": "isolation"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    ).stdout


def array(texts):
    return f"ARRAY[{', '.join(f'$${text}$$' if text else 'NULL' for text in texts)}]::text[]"


def essence_of(result):
    """A result's rows in any order and at any width. A plan has none that could be compared."""
    heading, _, *rows = (re.sub(r" *\| *", "|", line.strip()) for line in result[0].splitlines())
    return "\n".join([heading] if heading == "QUERY PLAN" else [heading, *sorted(rows)])


def permutations_in(output):
    """The lines of each, with the name of a table for that of its shard."""
    output = re.sub(r"_1\d{5}(?!\d)", "", output)
    output = re.sub(r"(?m)^.*\n[-+]+\n(?:.*\n)*?\(\d+ rows?\)$", essence_of, output)
    return [text.splitlines() for text in re.split(r"(?m)^(?=starting permutation)", output)[1:]]


def is_other_serialization_failure(expected, actual):
    """Whether all is the same up to such a failure, which may come at another step, or in addition."""
    for wanted, got in zip(expected, actual):
        if wanted != got:
            return SERIALIZATION_FAILURE in wanted + got and SERIALIZATION_FAILURE in "".join(
                actual
            )
    return False


def compare(expected_files, output, notes):
    """Returns the differences that specs.txt does not list, and a remark on those that may be."""
    variants = [permutations_in(file.read_text()) for file in expected_files]
    actual = permutations_in(output)
    if len(actual) != len(variants[0]) or re.search(r"(?m)^(setup|teardown).* failed: ", output):
        return ["It ended early:", *output.splitlines()[-8:]], ""
    faults, stricter = [], 0
    for number, (got, *wanted) in enumerate(zip(actual, *variants), start=1):
        if number in notes.differing:
            if got in wanted:
                faults.append(f"Permutation {number} no longer differs: take it off specs.txt.")
        elif got in wanted:
            continue
        elif any(is_other_serialization_failure(each, got) for each in wanted):
            stricter += 1
        else:
            faults += difflib.unified_diff(
                wanted[0], got, f"permutation {number}", "distributed", lineterm="", n=2
            )
    remark = f", {len(actual)} permutations"
    remark += f", {stricter} with another 40001" if stricter else ""
    remark += f", {len(notes.differing)} known to differ" if notes.differing else ""
    return faults, remark


def choose(options, notes):
    names = [name for name in notes if not notes[name].inapplicable]
    if options.pattern == "sample":
        short = [
            name
            for name in names
            if len(permutations_in((options.specs / f"expected/{name}.out").read_text()))
            <= SAMPLE_PERMUTATIONS
        ]
        names = random.Random(os.environ.get("CLEAVE_SPECS_SEED", "1")).sample(short, SAMPLE_SIZE)
    else:
        patterns = options.pattern.split()
        names = [name for name in names if any(fnmatch.fnmatch(name, each) for each in patterns)]
    if not names:
        sys.exit(f"No spec that applies matches {options.pattern}.")
    part, parts = map(int, options.part.split("/"))
    return names[part - 1 :: parts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--specs", "--tester", "--output", "--tally"):
        parser.add_argument(option, type=pathlib.Path, required=True)
    parser.add_argument("--workers", type=int, nargs=2, required=True, help="their ports")
    parser.add_argument("--part", default="1/1")
    parser.add_argument("pattern", help="shell patterns, or the word sample")
    options = parser.parse_args()

    notes = read_notes(sorted(file.stem for file in options.specs.glob("specs/*.spec")))
    options.output.mkdir(parents=True, exist_ok=True)
    database = None
    for number, name in enumerate(choose(options, notes)):
        began = time.monotonic()
        if not database:
            database = f"specs{number}"
            create_cluster(database, options.workers)
        spec = (options.specs / f"specs/{name}.spec").read_text()
        output = run_tester(options.tester, database, spec, notes[name].keys)
        (options.output / f"{name}.out").write_text(output)
        expected = options.specs / "expected"
        faults, remark = compare(
            [expected / f"{name}.out", *expected.glob(f"{name}_[0-9].out")], output, notes[name]
        )
        verdict = "failed" if faults else "passed"
        verdict += f" stock {name} ({time.monotonic() - began:.0f} s{remark})"
        if faults:
            faults = [*faults[:60], f"Output: {options.output}/{name}.out"]
            # It may have left its tables behind.
            database = None
        print("\n".join([*faults, verdict]), flush=True)
        with options.tally.open("a") as tally:
            print(verdict, file=tally)


if __name__ == "__main__":
    main()
