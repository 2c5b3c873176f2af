"""A model or a snapshot as its author writes it: Jinja, with a `config()` call and `@name`."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import jinja2

from tests.projects import REFERENCE

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, optimized=False)
template = lru_cache(maxsize=256)(_JINJA.from_string)


def configured(code, config):
    arguments = ", ".join(f"{key}={value!r}" for key, value in config.items())
    return f"{{{{ config({arguments}) }}}} {code}"


@dataclass(frozen=True)
class Model:
    """It is a view unless its config says otherwise, or has a snapshot's `strategy`."""

    name: str
    code: str

    @cached_property
    def config(self):
        found = {}
        self._rendered(False, self.name, found)
        return {"materialized": "snapshot" if "strategy" in found else "view", **found}

    @property
    def materialized(self):
        return self.config["materialized"]

    @property
    def keeps_history(self):
        return self.materialized in ("incremental", "snapshot")

    @property
    def parents(self):
        return REFERENCE.findall(self.code)

    def sql(self, has_rows, this=None):
        """Its SELECT, still with `@name`, for a run that does or does not add to stored rows."""
        is_incremental = has_rows and self.materialized == "incremental"
        is_incremental &= not self.config.get("full_refresh")
        return self._rendered(is_incremental, this or self.name, {})

    def _rendered(self, is_incremental, this, config):
        return template(self.code).render(
            config=lambda **keys: config.update(keys) or "",
            is_incremental=lambda: is_incremental,
            this=this,
        )
