"""Replays wal2json's second format strictly, and compares the outcome with the table "counters".

Prints each fault, and then the number of changes. With "repeats", a message that was seen before,
position and all, is passed over: a restarted server sends again what it has not saved as confirmed.

Usage: replay.py FILE CONNINFO once|repeats
"""

import json
import sys
from pathlib import Path

import psycopg2


def messages_in(text):
    """Several pg_recvlogical share the file, and each writes a message and its newline apart."""
    decoder = json.JSONDecoder()
    for line in text.splitlines():
        at = 0
        while at < len(line):
            message, end = decoder.raw_decode(line, at)
            yield line[at:end], message
            at = end


def values_of(columns):
    return {column["name"]: column["value"] for column in columns}


def apply(rows, change):
    """Returns what is wrong with the change, if anything is."""
    new = values_of(change.get("columns", []))
    if change["action"] == "I":
        known = new["id"] in rows
        rows[new["id"]] = new
        return "inserts a row that exists" if known else None
    identity = values_of(change["identity"])
    old = rows.pop(identity["id"], None)
    if old is None:
        return "finds no row"
    if change["action"] == "U":
        # An unchanged TOAST value is left out.
        rows[new["id"]] = old | new
        if new["n"] != old["n"] + 1:
            return f"follows n = {old['n']}"
    if any(old.get(name) != value for name, value in identity.items()):
        return "has another old row"
    return None


def main():
    file, conninfo, mode = sys.argv[1:]
    rows = {}
    seen = set()
    changes = 0
    for text, message in messages_in(Path(file).read_text()):
        if message["action"] not in "IUDT" or (mode == "repeats" and text in seen):
            continue
        seen.add(text)
        if (message["schema"], message["table"]) != ("public", "counters"):
            print("names another table:", text[:200])
        elif message["action"] == "T":
            rows.clear()
        else:
            changes += 1
            if fault := apply(rows, message):
                print(f"{fault}: {text[:300]}")

    cursor = psycopg2.connect(conninfo).cursor()
    cursor.execute("SELECT to_json(c) FROM counters c")
    for (row,) in cursor:
        replayed = rows.pop(row["id"], {})
        if {name: replayed.get(name) for name in row} != row:
            print("differs:", row["id"])
    for key in rows:
        print("is left over:", key)
    print(changes, end="")


main()
