"""Compares, field by field, what Debezium and cleave stream sent for the same changes.

Usage: compare.py BROKERS DEBEZIUMS_PREFIX CLEAVES_PREFIX

It prints each difference that differences.txt does not explain, and fails if there is one.
"""

import collections
import decimal
import itertools
import json
import pathlib
import re
import subprocess
import sys

ABSENT = "(absent)"
# No two readers agree on these, so only their types are compared.
OWN_VALUES = re.compile(r"value\.(ts_[mun]s|source\.(version|name))$")
OWN_IN_SNAPSHOT = re.compile(r"value\.source\.(ts_[mun]s|txId|lsn|sequence)$")


def kcat(brokers, *options):
    command = ["kcat", "-b", brokers, "-q", "-J", *options]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line) for line in lines]


def tables_of(brokers, prefix):
    topics = (topic["topic"] for topic in kcat(brokers, "-L")[0]["topics"])
    start = prefix + ".public."
    return {topic.removeprefix(start) for topic in topics if topic.startswith(start)}


def leaves(path, value):
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from leaves(f"{path}.{name}", inner)
    else:
        yield path, value


def schema_leaves(path, schema, prefix):
    for name, value in schema.items():
        if name == "fields":
            for field in value:
                yield from schema_leaves(f"{path}.{field['field']}", field, prefix)
        elif name == "items":
            yield from schema_leaves(f"{path}[]", value, prefix)
        elif name == "name":
            yield f"{path}:name", value.replace(f"{prefix}.", "PREFIX.", value.startswith(prefix))
        elif name != "field":
            yield f"{path}:{name}", value


def fields_of(message, prefix):
    """All that a message says, by path. The path of a schema's attribute has a colon."""
    headers = message.get("headers", [])
    parts = {"key": message["key"], "value": message["payload"]}
    parts |= {f"header.{name}": text for name, text in zip(headers[::2], headers[1::2])}
    fields = {}
    for part, text in parts.items():
        value = None if text is None else json.loads(text, parse_float=decimal.Decimal)
        if isinstance(value, dict) and value.keys() == {"schema", "payload"}:
            fields.update(schema_leaves(part, value["schema"], prefix))
            value = value["payload"]
        fields.update(leaves(part, value))
    for path, value in fields.items():
        if OWN_VALUES.match(path) or (
            fields.get("value.op") == "r" and OWN_IN_SNAPSHOT.match(path)
        ):
            fields[path] = type(value).__name__
    return fields


def events_of(brokers, prefix, table):
    """The messages of each partition and key, in their order."""
    events = collections.defaultdict(list)
    for message in kcat(brokers, "-Ce", "-Xfetch.wait.max.ms=5", "-t", f"{prefix}.public.{table}"):
        fields = fields_of(message, prefix)
        key = [str(fields[path]) for path in sorted(fields) if re.fullmatch(r"key\.[^:]*", path)]
        events[message["partition"], ",".join(key)].append(fields)
    return events


def show(value):
    return json.dumps(value, default=float, ensure_ascii=False)[:100]


def same(theirs, ours):
    if isinstance(theirs, list) and isinstance(ours, list):
        return len(theirs) == len(ours) and all(map(same, theirs, ours))
    return theirs == ours and isinstance(theirs, bool) == isinstance(ours, bool)


def differences(table, theirs, ours):
    """Lines of the form: TABLE [KEY] OP PATH | DEBEZIUM'S | CLEAVE'S. A schema's has no key or op."""
    for partition, key in sorted(theirs.keys() | ours.keys()):
        both = theirs[partition, key], ours[partition, key]
        ops = ["".join(event.get("value.op", "-") for event in events) for events in both]
        if ops[0] != ops[1]:
            yield f"{table} [{key}] events in partition {partition} | {ops[0]} | {ops[1]}"
            continue
        for op, left, right in zip(ops[0], *both):
            for path in left.keys() | right.keys():
                values = left.get(path, ABSENT), right.get(path, ABSENT)
                if same(*values):
                    continue
                row, _, column = path.removeprefix("value.").partition(".")
                if ":" in path:
                    place = "schema"
                elif values == (ABSENT, None) and row in ("before", "after") and column:
                    # The schema's line tells of the column.
                    continue
                else:
                    place = f"[{key}] {op}"
                yield f"{table} {place} {path} | {show(values[0])} | {show(values[1])}"


def main(brokers, debezium, cleave):
    lines = pathlib.Path(__file__).with_name("differences.txt").read_text().splitlines()
    explained = re.compile("|".join(line for line in lines if line and line[0] != "#"))
    found = set()
    for variant in ("", "plain-"):
        prefixes = variant + debezium, variant + cleave
        tables = [tables_of(brokers, prefix) for prefix in prefixes]
        assert tables[0], "Debezium has sent nothing"
        assert tables[0] == tables[1], f"only one side has the topics {tables[0] ^ tables[1]}"
        for table in sorted(tables[0]):
            sides = (events_of(brokers, prefix, table) for prefix in prefixes)
            found.update(differences(table, *sides))
    unexplained = sorted(itertools.filterfalse(explained.search, found))
    print(*unexplained, sep="\n")
    return 1 if unexplained else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
