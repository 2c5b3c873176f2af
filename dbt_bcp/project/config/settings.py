"""`dbt_bcp.yml`. A new section is one more field of `Config`: `typed` reads and checks it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from dbt_bcp.errors import BcpError
from dbt_bcp.project.config.decoding import typed
from dbt_bcp.project.config.handlers import HandlerConfig
from dbt_bcp.project.config.policies import PolicyConfig
from dbt_bcp.project.files import read_yaml
from dbt_bcp.project.nodes import Severity

CONFIG_NAME = "dbt_bcp.yml"


class _Count(int):
    """A whole number, also written as `1e9` or `1,000,000`."""

    units: ClassVar[Mapping[str, int]] = {"": 1}
    example = "a number, such as 1000000"

    @classmethod
    def parse(cls, value: object) -> int:
        number = r"(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e\+?\d{1,2})?"
        match = re.fullmatch(rf"({number})\s*([a-z]*)", str(value).strip().lower())
        if match and match[2] in cls.units:
            amount = Decimal(match[1].replace(",", "")) * cls.units[match[2]]
            if match[2] or amount == int(amount):
                return int(amount)
        raise ValueError(f"expected {cls.example}, found {value!r}.")


class _ByteSize(_Count):
    """A number of bytes, also written with a unit."""

    units: ClassVar[Mapping[str, int]] = {
        "": 1,
        "b": 1,
        **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmgtp", 1)},
        **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmgtp", 1)},
    }
    example = "a size, such as 50 GB"


class Settings(Struct, frozen=True, kw_only=True):
    """What applies to one node or test, once the nearest of its `Overrides` have won."""

    ignore: bool = False
    where: str | None = None  # a window: generated tests read only these rows
    max_rows: int | None = None
    max_bytes: int | None = None
    cross_history: bool = False


class Overrides(Struct, frozen=True, kw_only=True):
    """The settings in one entry or one `meta`. None leaves a setting to the next nearest."""

    ignore: bool | None = None
    where: str | None = None
    max_rows: _Count | None = None
    max_bytes: _ByteSize | None = None
    cross_history: bool | None = None


class Function(Struct, frozen=True, kw_only=True):
    """A deterministic scalar SQL function of the user's own."""

    parameters: tuple[str, ...] = ()
    definition: str | None = None  # SQL over the parameters
    inverse: str | None = None  # SQL in which the first parameter's name stands for the result
    direction: Literal["increasing", "decreasing"] | None = None  # strictly, in the first parameter

    def __post_init__(self) -> None:
        if len({name.lower() for name in self.parameters}) < len(self.parameters):
            raise ValueError("two parameters have the same name. Rename one.")
        if (self.inverse or self.direction) and not self.parameters:
            raise ValueError("an inverse or a direction needs `parameters`. Add them.")


class TargetRule(Struct, frozen=True, kw_only=True):
    """A rule on a model that no dbt test states."""

    name: str
    model: str  # a label for `Project.find_node`
    holds: str | None = None  # SQL that is not false for any row
    unique: tuple[str, ...] = ()
    where: str | None = None
    severity: Severity = "error"

    def __post_init__(self) -> None:
        if bool(self.holds) == bool(self.unique):
            raise ValueError(f"give the rule {self.name!r} exactly one of `holds` and `unique`.")


class PropagateDefaults(Struct, frozen=True, kw_only=True):
    """Defaults for the options of `propagate`."""

    stop_at: Literal["sources", "staging"] = "sources"
    severity: Severity | None = None
    only_new: bool = False
    strict: bool = False
    unique_keys: bool = False
    max_tables: _Count = _Count(20)  # on which the rules of one test may end
    max_length: _Count = _Count(300)  # characters of a rule in words
    # The size ceiling of each table that has none of its own.
    max_rows: _Count = _Count(10**9)
    max_bytes: _ByteSize = _ByteSize(500 * 10**9)
    own_files: bool = False
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class Harmless(Struct, frozen=True, kw_only=True):
    """What the user knows to leave the rows of every node alone."""

    configs: tuple[str, ...] = ()  # keys of a node's config
    calls: tuple[str, ...] = ()  # macros, and the procedures that hooks call


class Migrations(Struct, frozen=True, kw_only=True):
    """How an application's tables are loaded into the sources."""

    dialect: str = "postgres"
    sources: tuple[str, ...] = ()  # those that it feeds; by default, any
    tables: Mapping[str, tuple[str, ...]] = {}  # the `source.table`s of each of its tables
    columns: Mapping[str, str] = {}  # the loaded name of each `table.column`

    def __post_init__(self) -> None:
        for key in (key for key in self.columns if key.count(".") != 1):
            raise ValueError(f"columns: write {key!r} as TABLE.COLUMN.")


class Config(Struct, frozen=True, kw_only=True):
    """The whole of `dbt_bcp.yml`."""

    dialect: str | None = None
    propagate: PropagateDefaults = PropagateDefaults()
    sources: Mapping[str, Overrides] = {}  # by `source` or `source.table`
    models: Mapping[str, Overrides] = {}  # seeds and snapshots too; by `name` or `name.v2`
    tests: Mapping[str, Overrides] = {}
    functions: Mapping[str, Function] = {}
    harmless: Harmless = Harmless()
    # The longest time from a source's tests to its models' build.
    max_build_hours: Annotated[int, Meta(ge=1, le=168)] = 1
    rules: tuple[TargetRule, ...] = ()
    policies: PolicyConfig = PolicyConfig()
    handlers: HandlerConfig = HandlerConfig()
    migrations: Migrations = Migrations()

    def __post_init__(self) -> None:
        names = [rule.name for rule in self.rules]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two rules are named {repeated[0]!r}. Rename one.")
        for name, stated in self.tests.items():
            if stated != Overrides(ignore=stated.ignore):
                raise ValueError(f"tests.{name}: a test takes only `ignore`. Remove the rest.")


def find_config(root: Path) -> Path | None:
    """The project's config file, under either of YAML's extensions."""
    usual = root / CONFIG_NAME
    found = [path for path in (usual, usual.with_suffix(".yaml")) if path.exists()]
    if len(found) > 1:
        raise BcpError(f"Both {found[0]} and {found[1]} exist. Keep one.")
    return found[0] if found else None


def load_config(path: Path) -> Config:
    return parse_config(read_yaml(path), path)


def parse_config(data: object, origin: object = CONFIG_NAME) -> Config:
    return typed(Config, data, origin)
