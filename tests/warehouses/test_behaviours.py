"""Each entry of `behaviours.txt` holds on the engine. A row is its own sample call."""

from itertools import product

import pytest
import sqlglot
from sqlglot import exp

from dbt_bcp.graph.behaviours import behaviour_of, entry_in, rows
from dbt_bcp.graph.dialects import dialect_named
from dbt_bcp.graph.signatures import signature
from dbt_bcp.graph.syntax import to_term
from dbt_bcp.graph.terms import ROW, Column
from dbt_bcp.graph.types import SqlType, parse_type
from tests.warehouses.awkward import Awkward, Sample


@pytest.fixture(scope="module")
def awkward(engine):
    return Awkward(engine)


def test_every_entry_holds(awkward):
    dialect, claims, wrong = dialect_named(awkward.engine.dialect), [], []
    for row in rows():
        if (entry := entry_in(row, dialect)) is None:
            continue
        samples = awkward.accepted(awkward.samples(row.call))
        terms = [term_of(sample, awkward) for sample in samples]
        form = signature(row.call, dialect)
        is_reached = form and any(form.fits(term, lambda _: False) for term in terms)
        if not is_reached and dialect.name in row.cells:
            wrong.append(f"{row.call}: no call of this form runs")
        for sample, term in zip(samples, terms, strict=True):
            # The row's own entry, and the one that the call gets, which may be an earlier row's.
            claims += [(sample, entry), (sample, behaviour_of(term, dialect))]
    assert len(claims) > 500
    assert [*wrong, *refuted(awkward, claims)] == []


def test_what_is_claimed_of_casts_holds(awkward):
    dialect = dialect_named(awkward.engine.dialect)
    targets = [*awkward.type_names.values()]
    targets += [name[9:-1] for name in targets if name.startswith("Nullable(")]
    casts = ["cast", "try_cast"] if dialect.name in ("duckdb", "spark", "trino") else ["cast"]
    samples = [
        Sample(f"{cast}({source.lower()}_0 as {target})", (source,))
        for cast, source, target in product(casts, awkward.values, targets)
    ]
    claims = [(s, behaviour_of(term_of(s, awkward), dialect)) for s in awkward.accepted(samples)]
    assert len(claims) > 30
    assert refuted(awkward, claims) == []


def test_the_parser_knows_whether_division_truncates(engine):
    tree = sqlglot.parse_one("7 / 2", dialect_named(engine.dialect).sqlglot)
    assert engine.rows("select 7 / 2") == [(3 if tree.args["typed"] else 3.5,)]


def term_of(sample, awkward):
    """The call as the tool reads it, with the types that a catalog would give."""
    dialect = dialect_named(awkward.engine.dialect)
    names = dict(zip(sample.columns, sample.types, strict=True))

    def column(node):
        if not isinstance(node, exp.Column):
            return None
        name = names[node.name]
        if name in awkward.type_names:
            return Column(ROW, node.name, parse_type(awkward.type_names[name], dialect.name))
        return Column(ROW, node.name, SqlType(name if name == "variant" else "other", name))

    return to_term(sqlglot.parse_one(sample.sql, dialect.sqlglot), column)


def refuted(awkward, claims):
    claims = [(s, c) for s, c in dict.fromkeys(claims) if c.nulls != "unknown" or not c.raises]
    safe = list(dict.fromkeys(sample for sample, claim in claims if not claim.raises))
    risky = list(dict.fromkeys(sample for sample, _ in claims if sample not in safe))
    if awkward.engine.dialect != "spark":
        exact = {sample for sample, claim in claims if claim.nulls not in ("some", "unknown")}
        outcomes = awkward.outcomes_around_errors(safe + [s for s in risky if s in exact])
        outcomes |= awkward.outcomes_on_nulls([s for s in risky if s not in exact])
        return [*contradictions(claims, outcomes)]
    # ANSI mode turns some NULLs into errors.
    awkward.engine.rows("set spark.sql.ansi.enabled = false")
    lenient = awkward.outcomes(safe + risky)
    awkward.engine.rows("set spark.sql.ansi.enabled = true")
    ansi = awkward.outcomes(awkward.accepted(safe))
    return [*contradictions(claims, lenient), *contradictions(claims, ansi)]


def contradictions(claims, outcomes):
    for sample, claim in claims:
        if (outcome := outcomes.get(sample)) is None:
            continue
        if outcome.raised and not claim.raises:
            yield f"{sample.sql} raises"
        if claim.nulls not in outcome.nulls():
            yield f"{sample.sql} is not {claim.nulls!r}, but {sorted(outcome.nulls())}"
        if claim.one_to_one and not outcome.is_one_to_one():
            yield f"{sample.sql} is not one-to-one"
