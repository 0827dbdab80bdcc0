"""Spares a program the tests for empty offers that its table does not need."""

from dataclasses import replace

from stangen.ir import expressions as ex
from stangen.ir.outcomes import Outcome
from stangen.optimize.records import Plan


def with_known_offers(plan: Plan) -> Plan:
    """The plan, without tests of whether an offer is empty where the table always says the same.

    Without a table, no offer is empty.
    """
    spec, bound = plan.layout.spec, plan.bound

    def known(flag: ex.Expr, outcome: Outcome) -> ex.Expr:
        found = {*bound.scope().by_row(flag)[bound.counted[outcome.name]]} if bound else {1.0}
        return ex.Number(float(found.pop())) if len(found) == 1 else flag

    outcomes = tuple(
        o.offering(replace(o.among, flags=tuple(known(flag, o) for flag in o.among.flags)))
        if o.among and not (o.is_task or o.decision)
        else o
        for o in spec.outcomes
    )
    if not any(outcome.among for outcome in spec.scored):
        return plan
    return replace(plan, layout=replace(plan.layout, spec=replace(spec, outcomes=outcomes)))
