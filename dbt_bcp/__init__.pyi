# The public API. Type checkers read this file, and so does `__init__.py`. Remove no name.

from dbt_bcp.api.analysis import Analysis as Analysis
from dbt_bcp.api.analysis import load as load
from dbt_bcp.api.check import CheckResult as CheckResult
from dbt_bcp.api.check import check as check
from dbt_bcp.api.explain import explain as explain
from dbt_bcp.api.history import History as History
from dbt_bcp.api.history import history as history
from dbt_bcp.api.impact import impact as impact
from dbt_bcp.api.metrics import metrics as metrics
from dbt_bcp.api.migrations import simulate_migration as simulate_migration
from dbt_bcp.api.propagate import PropagationResult as PropagationResult
from dbt_bcp.api.propagate import propagate as propagate
from dbt_bcp.api.removal import Removal as Removal
from dbt_bcp.api.removal import plan_removal as plan_removal
from dbt_bcp.api.simulate import simulate as simulate
from dbt_bcp.api.skip import SkipResult as SkipResult
from dbt_bcp.api.skip import skip as skip
from dbt_bcp.api.why import WhyResult as WhyResult
from dbt_bcp.api.why import why as why
from dbt_bcp.check_results import CheckRun as CheckRun
from dbt_bcp.check_results import RuleHistory as RuleHistory
from dbt_bcp.check_results import RuleResult as RuleResult
from dbt_bcp.checks.callables import Violation as Violation
from dbt_bcp.errors import BcpError as BcpError
from dbt_bcp.evolution.events import AddColumn as AddColumn
from dbt_bcp.evolution.events import AddCondition as AddCondition
from dbt_bcp.evolution.events import AddConstraint as AddConstraint
from dbt_bcp.evolution.events import AddValues as AddValues
from dbt_bcp.evolution.events import ChangeCondition as ChangeCondition
from dbt_bcp.evolution.events import ChangeConstraint as ChangeConstraint
from dbt_bcp.evolution.events import ChangeRows as ChangeRows
from dbt_bcp.evolution.events import ChangeValues as ChangeValues
from dbt_bcp.evolution.events import ColumnEvent as ColumnEvent
from dbt_bcp.evolution.events import ConditionEvent as ConditionEvent
from dbt_bcp.evolution.events import ConstraintEvent as ConstraintEvent
from dbt_bcp.evolution.events import DropColumn as DropColumn
from dbt_bcp.evolution.events import DropCondition as DropCondition
from dbt_bcp.evolution.events import DropConstraint as DropConstraint
from dbt_bcp.evolution.events import DropTable as DropTable
from dbt_bcp.evolution.events import Event as Event
from dbt_bcp.evolution.events import RenameColumn as RenameColumn
from dbt_bcp.evolution.events import RenameTable as RenameTable
from dbt_bcp.evolution.events import RetypeColumn as RetypeColumn
from dbt_bcp.evolution.results import Decision as Decision
from dbt_bcp.evolution.results import Impact as Impact
from dbt_bcp.evolution.results import LostCover as LostCover
from dbt_bcp.evolution.results import ManualEdit as ManualEdit
from dbt_bcp.evolution.results import PathStep as PathStep
from dbt_bcp.evolution.results import Stale as Stale
from dbt_bcp.evolution.results import Unanalysed as Unanalysed
from dbt_bcp.evolution.scenario import Migration as Migration
from dbt_bcp.evolution.scenario import Scenario as Scenario
from dbt_bcp.evolution.scenario import load_scenario as load_scenario
from dbt_bcp.evolution.scenario import parse_scenario as parse_scenario
from dbt_bcp.lineage.fragility import Score as Score
from dbt_bcp.lineage.unused import UnnamedColumn as UnnamedColumn
from dbt_bcp.project.config.policies import NodePolicies as NodePolicies
from dbt_bcp.project.config.policies import PolicyConfig as PolicyConfig
from dbt_bcp.project.config.policies import Reactions as Reactions
from dbt_bcp.propagation.results import KeyVerdict as KeyVerdict
from dbt_bcp.propagation.results import Outcome as Outcome
from dbt_bcp.propagation.results import Stop as Stop
from dbt_bcp.propagation.results import UniqueKey as UniqueKey
from dbt_bcp.reports.explain import Derivation as Derivation
from dbt_bcp.reports.explain import DerivationStep as DerivationStep
from dbt_bcp.reports.explain import Explanation as Explanation
from dbt_bcp.reports.impact.text import format_review as format_review
from dbt_bcp.reports.impact.words import Review as Review
from dbt_bcp.reports.metrics import Ranking as Ranking
from dbt_bcp.reports.propagate.findings import FileChange as FileChange
from dbt_bcp.reports.propagate.findings import GeneratedTest as GeneratedTest
from dbt_bcp.reports.propagate.findings import OpaqueModel as OpaqueModel
from dbt_bcp.reports.propagate.findings import TableScan as TableScan
from dbt_bcp.reports.simulate import Simulation as Simulation
from dbt_bcp.reports.simulate import format_simulation as format_simulation
from dbt_bcp.reports.skip import NeededTest as NeededTest
from dbt_bcp.reports.skip import Saving as Saving
from dbt_bcp.reports.skip import SkippableTest as SkippableTest
from dbt_bcp.state_diff.changes import GrainChange as GrainChange
from dbt_bcp.state_diff.changes import Guarantee as Guarantee
from dbt_bcp.state_diff.changes import Inflated as Inflated
from dbt_bcp.state_diff.changes import NodeChange as NodeChange
from dbt_bcp.why_results import Cause as Cause
from dbt_bcp.why_results import Failure as Failure

# Other names for the same classes.
Run = CheckRun
Verdict = RuleResult
Step = DerivationStep
Opaque = OpaqueModel
Scan = TableScan
