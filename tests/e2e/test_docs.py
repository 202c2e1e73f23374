"""The manual points only at what exists."""

import re

from manual_kit import PAGES

from lab.policies import CHECKOUT


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)}


def test_each_test_that_the_security_page_names_exists():
    defined = {name for file in CHECKOUT.glob("tests/e2e/*.py") for name in re.findall(r"def (\w+)", file.read_text())}
    named = set(re.findall(r"`(test_\w+)`", (CHECKOUT / "docs/security.md").read_text()))
    assert named and named - defined == set()


def test_each_link_leads_somewhere_and_the_readme_lists_each_page():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"docs/{page.name}" not in PAGES[0].read_text()] == []
