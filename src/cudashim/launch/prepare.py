"""Making the plan for a call when none is cached."""

from __future__ import annotations

from cudashim.launch import plans
from cudashim.plan.call import intercepted, resolve
from cudashim.plan.planner import plan_call
from cudashim.system import views

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cudashim.plan.draft import Draft
    from cudashim.plan.model import Plan
    from cudashim.system.machine import Machine


def prepare(machine: Machine, argv: list[str]) -> Plan:
    """Plan the launcher's own argv, write the plan's views, and cache the plan."""
    machine.only_launches = True
    if argv[1:2] == [plans.HOOKED]:
        call = intercepted(machine, argv[2], argv, 3)
    else:
        call = resolve(machine, argv, int(argv[0].rpartition("/")[2].startswith("cudashim")))
    draft = plan_call(machine, call, plans.calling_cache(argv))
    plan = ready(draft)
    shape = plans.shape(argv)
    machine.save(plans.key(shape if serves_shape(draft, shape) else argv, argv, machine.cwd), plan)
    return plan


def ready(draft: Draft) -> Plan:
    """Write a draft's views, and return its plan, which then needs none written."""
    for view in draft.views:
        views.make(draft.machine, view)
    return {**draft.plan(), "views": []}


def serves_shape(draft: Draft, shape: list[str]) -> bool:
    """Tell whether a plan holds for every call with this shape, as the planner read none of the blanked words."""
    blanks = {place - draft.call.start for place, word in enumerate(shape) if plans.BLANK in word}
    return not draft.exact and (blanks <= draft.given.unread if draft.given else min(blanks, default=1) > 0)
