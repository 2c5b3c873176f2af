"""Finding things on the page."""

import json
from urllib.parse import urlencode

ANALYSIS_MS = 300_000  # the first propagation of the large project, on a busy machine
MARKUP = "<img src=x onerror=alert(1)>"


def what_if(address, scenario):
    return f"{address}#/whatif?{urlencode({'scenario': json.dumps(scenario)})}"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def card(page, label):
    return page.locator(f'.card .head[aria-label^="{label},"]')


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return download.value.path()
