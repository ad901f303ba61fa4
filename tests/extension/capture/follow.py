"""Follows a wal2json slot on several nodes with psycopg2, and prints each transaction once.

Usage: follow.py SLOT CONNINFO...
"""

import contextlib
import json
import sys
import time

import psycopg2
import psycopg2.extras

OPTIONS = {"format-version": "2", "include-lsn": "on", "include-xids": "on"}


class Node:
    def __init__(self, slot, conninfo):
        self.slot = slot
        self.conninfo = conninfo
        self.cursor = None
        self.pending = []
        self.delivered = 0
        self.confirmed = 0

    def connect(self):
        connection = psycopg2.connect(
            self.conninfo, connection_factory=psycopg2.extras.LogicalReplicationConnection
        )
        self.cursor = connection.cursor()
        self.pending = []
        self.confirmed = 0
        self.cursor.start_replication(
            self.slot, decode=True, start_lsn=self.delivered, options=OPTIONS
        )

    def read(self):
        while message := self.cursor.read_message():
            self.pending.append(message.payload)
            if json.loads(message.payload)["action"] == "C":
                print(*self.pending, sep="\n", flush=True)
                self.pending = []
                self.delivered = message.data_start
        if not self.pending:
            self.delivered = max(self.delivered, self.cursor.wal_end)
        if self.delivered > self.confirmed:
            self.cursor.send_feedback(flush_lsn=self.delivered, force=True)
            self.confirmed = self.delivered

    def step(self):
        """A node that is down, or has no slot yet, is tried again the next time."""
        try:
            if self.cursor is None:
                self.connect()
            self.read()
        except psycopg2.Error:
            if self.cursor is not None:
                with contextlib.suppress(psycopg2.Error):
                    self.cursor.connection.close()
            self.cursor = None


def main():
    nodes = [Node(sys.argv[1], conninfo) for conninfo in sys.argv[2:]]
    while True:
        for node in nodes:
            node.step()
        time.sleep(0.05)


main()
