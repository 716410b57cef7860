"""Why a gang waits in a queue or is preempted, in words that its owner can act on."""

from itertools import islice
from operator import itemgetter

from streams.engine.context import waiting
from streams.engine.quota.cells import Cell
from streams.engine.quota.holders import Holder
from streams.engine.quota.members import Queue
from streams.engine.quota.order import Entry
from streams.engine.quota.plan import Ask, Choice, Option, Plan
from streams.engine.quota.search import Ground
from streams.engine.rows import Gang
from streams.events.outputs import EvictionReason, GangWaiting, WaitReason
from streams.events.quantities import show_amount, to_number


def kind_of_wait(plan: Plan) -> WaitReason:
    """For a shape that got nothing. It follows from configuration alone, so it does not flap."""
    if plan.wait is None:
        plan.wait = _kind_of_wait(plan)
    return plan.wait


def _kind_of_wait(plan: Plan) -> WaitReason:
    kind = WaitReason.WAITING_FOR_QUOTA
    for ask in plan.asks:
        if ask.uncovered is not None:
            return WaitReason.NO_MATCHING_FLAVOR
        for choice in ask.choices:
            if not choice.options:
                return WaitReason.NO_MATCHING_FLAVOR
            if _is_too_big(ask, choice):
                kind = WaitReason.EXCEEDS_MAX_QUOTA
    return kind


def no_quota(queue: Queue, plan: Plan) -> GangWaiting:
    if kind_of_wait(plan) is not WaitReason.WAITING_FOR_QUOTA:
        for ask in plan.asks:
            if message := _unmatched(queue, ask):
                return waiting(WaitReason.NO_MATCHING_FLAVOR, message)
        for ask in plan.asks:
            for choice in ask.choices:
                if _is_too_big(ask, choice):
                    return _too_big(queue, ask, choice)
    if found := shortfall(plan):
        return _short(queue, *found)
    message = (
        f"ClusterQueue {queue.name} has quota for it, but other gangs of its cohort have first "
        "claim on that. It starts when they have started, or when more is freed."
    )
    return waiting(WaitReason.WAITING_FOR_QUOTA, message)


def shortfall(plan: Plan) -> tuple[Cell, int, int] | None:
    """Where the shape is short: the cell nearest to fitting, the amount, and how many flavors."""
    taken: dict[Cell, int] = {}
    for ask in plan.asks:
        for choice in ask.choices:
            misses = []
            for option in choice.options:
                if (miss := _worst_miss(option, ask.least, taken)) is None:
                    taken |= {c: taken.get(c, 0) + each * ask.least for c, each in option.takes}
                    break
                misses.append(miss)
            else:
                _, cell, amount = min(misses, key=itemgetter(0)) if misses[1:] else misses[0]
                return cell, amount, len(misses)
    return None


def _worst_miss(
    option: Option, count: int, taken: dict[Cell, int]
) -> tuple[float, Cell, int] | None:
    worst = None
    for cell, each in option.takes:
        amount = each * count + taken.get(cell, 0)
        if each * count and (missing := amount - max(cell.available(), 0)) > 0:
            badness = missing / amount + (amount > cell.potential)
            if worst is None or badness > worst[0]:
                worst = (badness, cell, amount)
    return worst


def _is_too_big(ask: Ask, choice: Choice) -> bool:
    for option in choice.options:
        if all(each * ask.least <= cell.potential for cell, each in option.takes):
            return False
    return True


def _unmatched(queue: Queue, ask: Ask) -> str | None:
    if ask.uncovered is not None:
        return (
            f"Task {ask.name} requests {ask.uncovered}, which ClusterQueue {queue.name} does not "
            "cover. Drop the request, use another queue, or add the resource to this one."
        )
    for choice in ask.choices:
        if not choice.options:
            return (
                f"No flavor of ClusterQueue {queue.name} suits task {ask.name}: "
                f"{'; '.join(choice.closed[:4])}. Change its selector, affinity or tolerations."
            )
    return None


def _too_big(queue: Queue, ask: Ask, choice: Choice) -> GangWaiting:
    def part_possible(need: tuple[Cell, int]) -> float:
        return need[0].potential / need[1]

    needs = ([(c, each * ask.least) for c, each in o.takes if each] for o in choice.options)
    cell, amount = max((min(need, key=part_possible) for need in needs), key=part_possible)
    flavor, resource = cell.pair
    message = (
        f"It needs {show_amount(resource, amount)} {resource}, and ClusterQueue {queue.name} could "
        f"get at most {show_amount(resource, cell.potential)} in flavor {flavor} with its cohort "
        "idle. Ask for less, or raise the quota or the borrowing limit."
    )
    reason = WaitReason.EXCEEDS_MAX_QUOTA
    return _with_numbers(reason, message, cell, amount, "maxQuota", cell.potential)


def _short(queue: Queue, cell: Cell, amount: int, flavors: int) -> GangWaiting:
    (flavor, resource), binding = cell.pair, cell.binding()
    free = max(cell.available(), 0)
    who = f"queue {queue.name}" if binding is cell else f"cohort {binding.owner}"
    if binding.parent is not None and binding.ceiling is not None:
        limit, most, what = "borrowingLimit", binding.ceiling, "quota plus borrowing limit"
    elif binding is cell:
        limit, most, what = "nominalQuota", cell.quota, "quota"
    else:
        limit, most, what = "cohortQuota", binding.quota, "shared quota"
    message = (
        f"It needs {show_amount(resource, amount)} {resource} in flavor {flavor}"
        f"{f', the nearest of {flavors} to fitting,' if flavors > 1 else ''} and "
        f"{show_amount(resource, free)} is free: {who} uses {show_amount(resource, binding.usage)} "
        f"of its {what} of {show_amount(resource, most)}. It starts when "
        f"{show_amount(resource, amount - free)} more is freed or added there."
    )
    return _with_numbers(WaitReason.WAITING_FOR_QUOTA, message, cell, amount, limit, free)


def _with_numbers(
    reason: WaitReason, message: str, cell: Cell, amount: int, limit: str, available: int
) -> GangWaiting:
    flavor, resource = cell.pair
    return GangWaiting(
        gang="",
        reason=reason,
        message=message,
        resource=resource,
        flavor=flavor,
        requested=to_number(resource, amount),
        available=to_number(resource, available),
        limit=limit,
    )


def preempting(entry: Entry, plan: Plan, *, held: str | None) -> GangWaiting:
    """`held` is what keeps some of its victims from being told to leave."""
    victims = entry.assignment.victims
    listed = ", ".join([holder.gang.id for holder in islice(victims, 3)])
    listed += f" and {len(victims) - 3} more" if len(victims) > 3 else ""
    if held is not None:
        message = f"It would evict {listed}, but {held}."
        reason = WaitReason.EVICTIONS_HELD
    else:
        who = listed or "the gangs that are being evicted"
        message = f"It starts once {who} {'has' if len(victims) == 1 else 'have'} stopped."
        reason = WaitReason.WAITING_FOR_PREEMPTED
    if (found := shortfall(plan)) is None:
        return waiting(reason, message)
    cell, amount, _ = found
    return _with_numbers(reason, message, cell, amount, "preemption", max(cell.available(), 0))


def behind(queue: Queue, head: Gang) -> GangWaiting:
    message = (
        f"It is behind {head.id}, which has the turn in ClusterQueue {queue.name} and cannot start "
        "yet. It is tried when that gang has started or left."
    )
    return waiting(WaitReason.PENDING_EVALUATION, message)


def stray(queue: Queue, gang: Gang) -> GangWaiting:
    if queue.spec.namespace_selector is None:
        remedy = "It has no namespaceSelector, which selects none; set it to {} to select all."
    else:
        remedy = "Label the namespace, or change the queue's namespaceSelector."
    message = f"ClusterQueue {queue.name} does not select the namespace {gang.namespace}. {remedy}"
    return waiting(WaitReason.MISCONFIGURED, message)


def blocked(unready: str) -> GangWaiting:
    message = f"It fits, but blockAdmission admits nobody until all the pods of {unready} run."
    return waiting(WaitReason.WAITING_FOR_PODS_READY, message)


def preempted(entry: Entry, holder: Holder, why: Ground) -> str:
    gang, queue = entry.gang, entry.queue
    pair = next(p for p in entry.assignment.contested if holder.queue.cells.get(p) in holder.usage)
    (flavor, resource), theirs = pair, holder.queue.cells[pair]
    needed = show_amount(resource, entry.assignment.usage[queue.cells[pair]])
    usage = (
        f"queue {holder.queue.name} uses {show_amount(resource, theirs.usage)} against a quota of "
        f"{show_amount(resource, theirs.quota)}"
    )
    if why.reason is EvictionReason.IN_CLUSTER_QUEUE:
        ground, remedy = f"from this queue: {usage}", "Raise its priority"
    elif why.shares is not None:
        mine, others = (f"{share:.4g}" if share < 1e60 else "unbounded" for share in why.shares)
        ground = f"with a fair share of {mine} against {others} here, where {usage}"
        remedy = "Raise its queue's quota or weight"
    else:
        ground, remedy = f"and takes back what is borrowed: {usage}", "Raise its queue's quota"
    return (
        f"{gang.id} (queue {queue.name}, priority {gang.rank}) needs {needed} {resource} in flavor "
        f"{flavor} {ground}. Low priorities go first, then the newest: this gang has priority "
        f"{holder.priority} and frees {show_amount(resource, holder.usage[theirs])}. "
        f"{remedy} to keep it running."
    )
