"""The statements by which dbt adds the table `batch` to an incremental model's table.

They share no code with the product. `test_against_dbt.py` compares them with dbt's own.
"""

from datetime import datetime, timedelta

_DEST, _SOURCE = "dbt_internal_dest", "dbt_internal_source"


def incremental(table, columns, config, adapter, period=None):
    """`period` is the start and the end of a microbatch."""
    default = "append" if adapter == "spark" else "delete+insert"
    strategy = config.get("incremental_strategy") or default
    names = ", ".join(columns)
    insert = f"insert into {table} ({names}) select {names} from batch"
    match strategy, adapter:
        case "insert_overwrite", _:
            return [_delete_partitions(table, config), insert]
        case "microbatch", "duckdb":
            within = during(config["event_time"], period)
            where = _all_of([within, *_predicates(config)])
            return [f"delete from {table} where {where}", f"{insert} where {within}"]
        case "merge" | "microbatch", _ if config.get("unique_key"):
            return [_merge(table, columns, config)]
        case "delete+insert", _ if config.get("unique_key"):
            return [_delete_keys(table, config, adapter), insert]
        case "append" | "merge" | "delete+insert", _:
            return [insert]
    raise NotImplementedError(f"{strategy} on {adapter}")


def periods(config, now, is_incremental):
    """The microbatches of a run at this time. At a period's very start, that one is not yet due."""
    size = timedelta(**{f"{config['batch_size']}s": 1})
    start = datetime.fromisoformat(config["begin"])
    end = now + (datetime.min - now) % size
    if is_incremental:
        start = end - (config.get("lookback", 1) + 1) * size
    start -= (start - datetime.min) % size
    return [(start + n * size, start + (n + 1) * size) for n in range((end - start) // size)]


def during(event_time, period):
    return f"{event_time} >= '{period[0]}' and {event_time} < '{period[1]}'"


def listed(value):
    return [value] if isinstance(value, str) else [*(value or ())]


def _merge(table, columns, config):
    matches = [f"{_SOURCE}.{key} = {_DEST}.{key}" for key in listed(config["unique_key"])]
    updated = config.get("merge_update_columns") or [
        column for column in columns if column not in config.get("merge_exclude_columns", ())
    ]
    return (
        f"merge into {table} {_DEST} using batch {_SOURCE}"
        f" on {_all_of(matches + _predicates(config))}"
        f" when matched then update set {', '.join(f'{c} = {_SOURCE}.{c}' for c in updated)}"
        f" when not matched then insert ({', '.join(columns)})"
        f" values ({', '.join(f'{_SOURCE}.{c}' for c in columns)})"
    )


def _delete_keys(table, config, adapter):
    key, predicates = config["unique_key"], _predicates(config)
    if adapter != "duckdb":
        # dbt puts no brackets around these predicates.
        names = ", ".join(listed(key))
        where = " and ".join([f"({names}) in (select {names} from batch)", *predicates])
        return f"delete from {table} {_DEST} where {where}"
    if isinstance(key, str):
        # "a, b" becomes one struct, in which NULL equals NULL.
        matches = f"({key}) in (select ({key}) from batch)"
    else:
        same = _all_of(f"batch.{part} = {table}.{part}" for part in key)
        matches = f"exists (select 1 from batch where {same})"
    return f"delete from {table} where {_all_of([matches, *predicates])}"


def _delete_partitions(table, config):
    """As on Spark, where NULL is a partition too, and a table without any is replaced whole."""
    partition = listed(config.get("partition_by"))
    same = _all_of(f"batch.{part} is not distinct from {table}.{part}" for part in partition)
    where = f"exists (select 1 from batch where {same})" if partition else "true"
    return f"delete from {table} where {where}"


def _predicates(config):
    return listed(config.get("predicates") or config.get("incremental_predicates"))


def _all_of(conditions):
    return " and ".join(f"({condition})" for condition in conditions)
