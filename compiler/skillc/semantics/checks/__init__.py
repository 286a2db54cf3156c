"""Checks on the resolved model. Each takes a skill and yields diagnostics."""

from collections.abc import Callable, Iterator

from ...base.diagnostics import Diagnostic
from ...ir import Skill
from . import contracts, entry, expressions, gates, outcomes, templates, typos, values, workflows

CHECKS: tuple[Callable[[Skill], Iterator[Diagnostic]], ...] = (
    values.check_top_level,
    values.check_names,
    entry.check_entry_file,
    values.check_states,
    outcomes.check_outcomes,
    workflows.check_state_keys,
    workflows.check_triggers,
    workflows.check_loop_entries,
    workflows.check_region_gates,
    workflows.check_runtime_loops,
    workflows.check_invocations,
    workflows.check_written_keys,
    workflows.check_read_only_files,
    contracts.check_contracts,
    gates.check_transitions,
    gates.check_judgments,
    gates.check_human_gates,
    gates.check_runtime_actions,
    gates.check_action_loops,
    expressions.check_expressions,
    templates.check_templates,
    typos.check_typos,
    typos.check_observed_fields,
)
