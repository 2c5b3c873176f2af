"""Random histories: what the sources hold at each run, and how that run is started."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from tests.propagation.pipelines import SOURCES

# Runs are often just before midnight, and rows near the edge of a window of hours or of a day.
_FIRST_RUNS = (datetime(2024, 1, 2, 23, 30), datetime(2024, 1, 2, 12, 40))
_MINUTES_APART = (70, 120, 24 * 60, 24 * 60)
_MINUTES_TO_BUILD = (0, 0, 20, 45, 60)
_MINUTES_OLD = (0, 0, 5, 10, 30, 65, -30)
_MINUTES_LATE = (100, 130, 23 * 60 + 30, 24 * 60, 25 * 60, 47 * 60, 72 * 60)


class Row(NamedTuple):
    a: int | None
    b: int | None
    s: str | None
    m: datetime | None
    v: int | None


@dataclass(frozen=True)
class Run:
    rows: dict  # of each source
    tested_at: datetime  # the clock for the generated tests
    built_at: datetime
    is_full_refresh: bool = False
    dropped: tuple = ()  # the models that alone are built whole again

    def __str__(self):
        notes = [f"tested at {self.tested_at}", f"built at {self.built_at}"]
        notes += ["full refresh"] * self.is_full_refresh + [f"{n} dropped" for n in self.dropped]
        tables = (
            f"  {name}: " + " ".join(f"({', '.join(map(_shown, row))})" for row in rows)
            for name, rows in self.rows.items()
        )
        return "\n".join([", ".join(notes), *tables])


def _shown(value):
    return "null" if value is None else repr(value) if isinstance(value, str) else str(value)


def random_history(rng, pipeline):
    """Mostly clean, above all at first, so that one fault decides and induction has a base."""
    text = " ".join([*pipeline.models.values(), *pipeline.queries.values()])
    tables = {name: _Table(rng) for name in SOURCES if f"@{name}" in text}
    stored = [name for name, model in pipeline.nodes.items() if model.keeps_history]
    now, dirt, runs = rng.choice(_FIRST_RUNS), rng.choice([0.1, 0.2, 0.4]), []
    for _ in range(rng.randint(3, 5)):
        for table in tables.values():
            if runs:
                table.change(now, dirt)
            else:
                table.fill(now, rng.choice([0, 0, dirt]))
        rows = {name: [*table.rows] for name, table in tables.items()}
        built_at = now + timedelta(minutes=rng.choice(_MINUTES_TO_BUILD))
        refresh = rng.choice([*[None] * 10, "all", *stored]) if runs else None
        runs.append(Run(rows, now, built_at, refresh == "all", (refresh,) * (refresh in stored)))
        now += timedelta(minutes=rng.choice(_MINUTES_APART))
    return runs


class _Table:
    def __init__(self, rng):
        self.rng, self.rows, self.version = rng, [], 0
        self.now = self.dirt = None

    def fill(self, now, dirt):
        self.now, self.dirt = now, dirt
        for _ in range(self.rng.choice([0, 1, 2, 3, 3, 3, 4])):
            self.rng.choice([self._insert, self._insert, self._insert_late])()

    def change(self, now, dirt):
        self.now, self.dirt = now, dirt
        inserts = [*[self._insert] * 4, self._insert_late]
        others = [*[self._update] * 3, self._update_silently, self._repeat_key, self._delete]
        for _ in range(self.rng.choice([0, 1, 1, 2, 2, 3, 4])):
            self.rng.choice(inserts + others * bool(self.rows))()

    def _insert(self):
        """A deleted key may come back."""
        free = sorted({*range(1, len(self.rows) + 3)} - {row.a for row in self.rows})
        self.rows.append(self._written(self.rng.choice([free[0], *free[:2]])))

    def _insert_late(self):
        self._insert()
        m = self.now - timedelta(minutes=self.rng.choice(_MINUTES_LATE))
        self.rows[-1] = self.rows[-1]._replace(m=m, v=self.version - self.rng.randint(1, 4))

    def _repeat_key(self):
        """Often that of the newest row, so that one batch has both."""
        twin = self.rng.choice([self.rows[-1], self.rng.choice(self.rows)])
        row = self._written(twin.a)
        self.rows.append(self.rng.choice([row, row, row._replace(m=twin.m, v=twin.v), twin]))

    def _update(self):
        old = self._delete()
        new = self._written(old.a)
        self.rows.append(self.rng.choice([new, new._replace(b=old.b), new._replace(s=old.s)]))
        return old

    def _update_silently(self):
        old = self._update()
        self.rows[-1] = self.rows[-1]._replace(m=old.m, v=old.v)

    def _delete(self):
        return self.rows.pop(self.rng.randrange(len(self.rows)))

    def _written(self, key):
        def cell(clean, share, *awkward):
            return rng.choice([None, *awkward]) if rng.random() < share * self.dirt else clean

        rng = self.rng
        self.version += 1
        return Row(
            a=cell(key, 0.4, None, 0),
            b=cell(rng.randint(1, 3), 1, None, None, -1, 0, 7),
            s=cell(rng.choice("xy"), 1, None, None, "X", "", "1"),
            m=cell(self.now - timedelta(minutes=rng.choice(_MINUTES_OLD)), 0.15),
            v=cell(self.version, 0.15),
        )
