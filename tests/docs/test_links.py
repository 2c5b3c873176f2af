"""Every relative link in the manual leads to a file, and to a heading if it names one."""

from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, anchors, links, name_of


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_resolve(page):
    assert [link for link in links(page.read_text("utf-8")) if not resolves(link, page)] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    linked = {ROOT / urlsplit(link).path for link in links(readme.read_text("utf-8"))}
    assert [name_of(page) for page in others if page not in linked] == []


def resolves(link, page):
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or url.fragment in anchors(target.read_text("utf-8"))
