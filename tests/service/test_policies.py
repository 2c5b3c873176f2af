"""Saving policies changes only the bytes that it must."""

import pytest

from dbt_bcp.edits.policies import with_policies
from dbt_bcp.errors import BcpError
from tests.service.serving import answer, client_for

BLOCK = {"models": {"stg_orders": {"on_drop": "block"}}}
LINES = "policies:\n  models:\n    stg_orders:\n      on_drop: block\n"
NEIGHBOUR = "policies:\n  models:\n    # ours\n    fct_orders: {on_add: block}  # audited\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# notes\n", f"# notes\n{LINES}"),
        ("\ufeff# notes\n# more", f"\ufeff# notes\n# more\n{LINES}"),
        ("---\n# notes\n", f"---\n# notes\n{LINES}"),
        ("dialect: duckdb  # here\n", f"dialect: duckdb  # here\n{LINES}"),
        ("policies:\n", LINES),
        (NEIGHBOUR, f"{NEIGHBOUR}    stg_orders:\n      on_drop: block\n"),
        (LINES.replace("block", "'prompt'  # ask"), LINES.replace("block", "'block'  # ask")),
        (LINES, LINES),
    ],
)
def test_a_policy_goes_in_beside_what_is_there(before, after, newline):
    before, after = (text.replace("\n", newline).encode() for text in (before, after))
    assert with_policies(before, "dbt_bcp.yml", BLOCK) == after


def test_a_policy_that_an_anchor_shares_is_not_changed():
    shared = b"policies:\n  models:\n    stg_orders: &a {on_drop: prompt}\n    fct_orders: *a\n"
    with pytest.raises(BcpError, match="anchor"):
        with_policies(shared, "dbt_bcp.yml", BLOCK)


def test_saved_policies_rule_the_next_simulation(sample):
    client, config = client_for(sample), sample.root / "dbt_bcp.yml"
    config.unlink(missing_ok=True)
    assert (
        "+      on_drop: block" in answer(client.post("/api/policies/preview", json=BLOCK))["diff"]
    )
    assert not config.exists()
    answer(client.patch("/api/policies", json=BLOCK))
    assert config.read_text() == LINES
    assert answer(client.get("/api/policies")) == BLOCK
    result = answer(
        client.post("/api/simulation", json={"events": [{"drop": "shop.orders.total"}]})
    )
    assert result["vetoes"]["items"][0]["name"] == "stg_orders"
    assert answer(client.patch("/api/policies", json=BLOCK))["diff"] == ""


@pytest.mark.parametrize(
    ("content", "policies"),
    [
        ("# mine\n", {"models": {"stg_ordres": {"on_drop": "block"}}}),
        ("# mine\n", {"models": {"stg_orders": {"columns": {"nope": {"on_drop": "block"}}}}}),
        ("# mine\n", {"on_drop": "refuse"}),
        ("policies: [", BLOCK),
        ("policies: 3\n", BLOCK),
    ],
)
def test_what_would_spoil_the_config_is_refused(sample_with_catalog, content, policies):
    client, config = client_for(sample_with_catalog), sample_with_catalog.root / "dbt_bcp.yml"
    config.write_text(content)
    assert client.patch("/api/policies", json=policies).status_code == 422
    assert config.read_text() == content
