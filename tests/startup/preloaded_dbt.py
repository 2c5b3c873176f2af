"""What every run of dbt would do again: its imports, and the JSON Schemas of its classes."""

import gc

import dbt.cli.main
import dbt.task.build  # noqa: F401
from dbt.artifacts.resources import ModelConfig, SnapshotConfig
from dbt.contracts import project
from dbt.contracts.graph import nodes, unparsed

for kind in (
    *(project.ProjectFlags, project.Project, project.Configuration, ModelConfig, SnapshotConfig),
    *(nodes.ModelNode, nodes.SnapshotNode, nodes.SingularTestNode, nodes.GenericTestNode),
    *(unparsed.UnparsedSourceDefinition, unparsed.UnparsedModelUpdate),
):
    kind.json_schema()

gc.freeze()
