"""Checks that the manual's relative links lead to a file and heading, and reach every page."""

import pathlib
import re
import sys


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def problems():
    top = pathlib.Path.cwd()
    pages = sorted([*top.glob("*.md"), *top.glob("docs/*.md")])
    linked = {top / "README.md"}
    for page in pages:
        for link in re.findall(r"\]\((?!\w+:)([^)]*)\)", prose_of(page)):
            file, _, anchor = link.partition("#")
            target = (page.parent / file).resolve() if file else page
            if target != page:
                linked.add(target)
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                yield f"{page.name}: {link} leads nowhere"
    yield from (f"nothing links to {page.name}" for page in pages if page not in linked)


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
