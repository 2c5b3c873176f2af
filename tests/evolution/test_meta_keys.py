from tests.evolution.trial import Trial


def test_the_keys_of_other_jobs_are_no_misspelt_policies():
    meta = {"dbt_bcp_handlers": ["warn"], "dbt_bcp_sample": 0, "dbt_bcp_max_rows": 10}
    models, event = {"stg": "select amount from @orders"}, {"drop": "raw.orders.amount"}
    trial = Trial(models, event, overrides={"stg": {"meta": meta}})
    assert trial.effects == {"stg": "breaks"}
