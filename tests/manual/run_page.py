"""Runs the commands on a page of the manual, and compares their output with what the page shows.

Usage: run_page.py PAGE FOLDER

All `sh` blocks run in one shell, in FOLDER, and each `sql` block goes to a psql of that shell's.
A `text` block is the output of the block before it; without one, the commands need only succeed.
It may leave out notices, and `…` stands for any text. A comment on the line before it can say:

    <!-- figures vary -->   a number, size or bar stands for any other
    <!-- eventually -->     the commands are repeated until the output is right
"""

import dataclasses
import os
import pathlib
import random
import re
import signal
import socket
import subprocess
import sys
import time

PATIENCE_SECONDS = 60
PAGE_PORT = re.compile(r"\b1543\d\b")
# Which of a job's states a waiting call gets to see, and with what figures, is up to the timing.
PROGRESS = re.compile(r"^NOTICE: +job \d+: (queued|\w+ing(_\w+)?)\b.*\n", re.MULTILINE)
FENCE = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclasses.dataclass
class Step:
    line: int
    language: str
    commands: str
    shown: str | None = None
    note: str = ""


def steps_of(page):
    steps = []
    for fence in FENCE.finditer(page):
        note, language, body = fence.groups("")
        line = page.count("\n", 0, fence.start()) + 1
        if language in ("sh", "sql"):
            steps.append(Step(line, language, body))
        elif language == "text" and steps and steps[-1].shown is None:
            steps[-1].shown, steps[-1].note = body, note
        else:
            sys.exit(f"line {line}: a block that is neither commands nor their output")
    return steps


def with_free_ports(page):
    """Takes them from above those of the other tests, and below those of outgoing connections."""
    candidates = random.sample(range(30000, 32000), 2000)
    ports = {}
    for port in set(PAGE_PORT.findall(page)):
        while port not in ports:
            with socket.socket() as probe:
                try:
                    probe.bind(("127.0.0.1", candidates.pop()))
                except OSError:
                    continue
                ports[port] = str(probe.getsockname()[1])
    return PAGE_PORT.sub(lambda port: ports[port[0]], page)


def lines_of(text, step):
    """Without the widths of columns, and the figures that vary."""
    if "figures vary" in step.note:
        text = PROGRESS.sub("", text)
        text = re.sub(r"(\d+m)?\d[\d.]*( [kMG]?B\b)?|[#.]{30}", "0", text)
    return [" ".join(line.split()) for line in re.sub("-+", "-", text).strip().split("\n")]


def is_as_shown(output, step):
    parts = [re.escape(part) for part in "\n".join(lines_of(step.shown, step)).split("…")]
    notices = r"(?:NOTICE: [^\n]*\n)*"
    pattern = notices + ".*".join(parts).replace("\\\n", "\\\n" + notices)
    return re.fullmatch(pattern, "\n".join(lines_of(output, step)), re.DOTALL) is not None


class Shell:
    def __init__(self, folder):
        self.folder = folder
        # PostgreSQL refuses to run as root, so root takes the part of the folder's owner.
        owner = folder.stat()
        user = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
        self.process = subprocess.Popen(
            ["bash", "-e"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=os.environ | {"HOME": str(folder), "LC_ALL": "C.UTF-8"},
            text=True,
            start_new_session=True,
            **user,
        )

    def run(self, step):
        """Returns whether the commands succeeded, and their output."""
        commands, output = self.folder / ".commands", self.folder / ".output"
        commands.write_text(step.commands)
        commands.chmod(0o644)
        psql = f"psql -v ON_ERROR_STOP={int(step.shown is None)} <"
        runner = "source" if step.language == "sh" else psql
        print(f"{runner} {commands} >{output} 2>&1; echo", file=self.process.stdin, flush=True)
        return self.process.stdout.readline() != "", output.read_text()

    def close(self):
        """Also ends the servers of a page that did not get to its end, which pg_ctl has detached."""
        pids = [int(file.read_text().split()[0]) for file in self.folder.glob("**/postmaster.pid")]
        for pid in [*pids, -self.process.pid]:
            try:
                os.kill(pid, signal.SIGQUIT if pid > 0 else signal.SIGKILL)
            except ProcessLookupError:
                pass


def follow(name, steps, shell):
    for step in steps:
        deadline = time.monotonic() + (PATIENCE_SECONDS if "eventually" in step.note else 0)
        while True:
            succeeded, output = shell.run(step)
            if succeeded and (step.shown is None or is_as_shown(output, step)):
                break
            if not succeeded or time.monotonic() > deadline:
                shown = f"\nThe page shows:\n{step.shown}" if step.shown else ""
                sys.exit(f"{name}:{step.line}:\n{step.commands}\nThe output is:\n{output}{shown}")
            time.sleep(0.1)
        print(f"{step.commands}\n{output}", flush=True)


def main(name, folder):
    for ending in (signal.SIGQUIT, signal.SIGTERM):
        signal.signal(ending, lambda *_: sys.exit("interrupted"))
    steps = steps_of(with_free_ports(pathlib.Path(name).read_text()))
    if not any(step.shown for step in steps):
        sys.exit(f"{name} shows no output to compare")
    shell = Shell(pathlib.Path(folder))
    try:
        follow(name, steps, shell)
    finally:
        shell.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
