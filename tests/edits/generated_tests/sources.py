"""A project with two source tables in one YAML file, and some rules to write into it."""

from textwrap import dedent

from tests.projects import make_project
from tests.written_rules import derived, files_under

SOURCES = "models/sources.yml"
PROJECT = "name: shop\n"
PLAIN = "sources:\n  - name: raw\n    tables:\n      - name: orders\n      - name: customers\n"
LONG = " and ".join(f"column_number_{n} <> 'one and two'" for n in range(6))


def project_in(root, text=PLAIN, **options):
    (root / "models").mkdir(exist_ok=True)
    (root / "dbt_project.yml").write_text(PROJECT)
    (root / SOURCES).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
    return make_project(
        {"stg": "select 1"}, {"orders": None, "customers": None}, root=root, **options
    )


def some_rules(project):
    return [
        derived(project, "raw.orders", "id is null"),
        derived(project, "raw.orders", "amount is null", "status = '{{ it''s'"),
        derived(project, "raw.orders", "amount < 0", LONG),
        derived(project, "raw.customers", key=["id"], guard="id is not null"),
        derived(project, "raw.customers", '"Full Name" not in (1, 2)'),
        derived(project, "stg", "id is null"),
    ]


def names_in(root):
    return {
        word.removesuffix(".sql")
        for name, content in files_under(root).items()
        for word in f"{name} {content.decode()}".replace("/", " ").replace(",", " ").split()
        if word.startswith(("bcp_raw", "bcp_stg"))
    }
