"""What the views share: links, the token and notices, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.cli.command import edited_manifest
from tests.service.page.browsing import MARKUP, button, card
from tests.service.serving import served

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    ("fragment", "words"),
    [
        ("/graph?around=stg_ordres", "Did you mean 'stg_orders'"),
        ("/rules?test=gone", "There is no such test"),
        ('/whatif?scenario={"events":[{"drop":"shop.orders.totl"}]}', "Did you mean 'total'"),
        ('/whatif?scenario={"eve', "This link holds no scenario"),
        ("/health?run=999", "There is no run 999"),
        ("/constructor", "There is no such view"),
    ],
)
def test_a_stale_link_says_what_is_wrong(page, address, fragment, words):
    page.goto(f"{address}#{fragment}")
    expect(page.locator("main")).to_contain_text(words)


def test_a_guarded_page_follows_the_manifest_and_keeps_names_as_text(page, sample):
    manifest = sample.target / "manifest.json"
    whole = manifest.read_bytes()
    with served(sample, "--token", "secret", "--read-only") as address:
        page.goto(address.partition("#")[0] + "#/whatif")
        page.get_by_label("Token").fill("secret")
        page.keyboard.press("Enter")
        expect(button(page, "Import")).to_be_visible()
        expect(button(page, "Save")).to_have_count(0)

        page.evaluate("localStorage.clear()")
        page.goto(address)
        expect(card(page, "revenue_dashboard")).to_be_visible()
        assert "secret" not in page.url
        manifest.write_bytes(whole[:1000])
        expect(page.locator("#notices")).to_contain_text("Showing the analysis of")
        manifest.write_bytes(whole)
        with edited_manifest(sample) as data:
            data["exposures"]["exposure.shop.revenue_dashboard"]["name"] = MARKUP
        card(page, MARKUP).click()
        expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
        expect(page.locator("main img")).to_have_count(0)
        expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("#notices")).to_contain_text("The server does not answer")


@pytest.mark.parametrize(
    ("fragment", "panel"),
    [
        ("/health", ".scroller"),
        ("/rules", ".tests"),
        ("/graph?selected=model.shop.fct_orders", ".inspector"),
    ],
)
def test_back_returns_to_where_a_view_was_scrolled(page, address, fragment, panel):
    page.set_viewport_size({"width": 1366, "height": 500})
    page.goto(f"{address}#{fragment}")
    scroller = page.locator(f"main {panel}")
    expect(scroller.get_by_role("link").first).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    scroller.evaluate("e => new Promise(done => { e.onscroll = () => done(); e.scrollTop = 150 })")
    page.goto(f"{address}#/graph?selected=exposure.shop.revenue_dashboard")
    expect(page.get_by_role("heading", name="revenue_dashboard")).to_be_visible()
    page.go_back()
    expect(scroller).to_have_js_property("scrollTop", 150)
