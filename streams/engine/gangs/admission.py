"""The `gang.admitted` output."""

from streams.engine.catalog import Catalog
from streams.engine.rows import Gang
from streams.events.outputs import AdmittedTasks, GangAdmitted
from streams.events.quantities import Amounts, show_amounts, to_numbers


def admitted(
    catalog: Catalog, gang: Gang, from_cohort: Amounts, from_pools: Amounts
) -> GangAdmitted:
    """The last two are the parts of the gang that are borrowed at each gate."""
    tasks, reservation = [], gang.reservation
    for number, count in enumerate(gang.counts):
        flavors = reservation.flavors[number] if reservation else {}
        additions = catalog.flavor_additions(flavors)
        tasks.append(AdmittedTasks(gang.tasks[number].name, count, flavors, *additions))
    gates = []
    if gang.queue is not None:
        loan = f", borrowing {show_amounts(from_cohort)} from its cohort" if from_cohort else ""
        gates.append(f"queue {gang.queue}{loan}")
    if gang.pool is not None:
        loan = (
            f", borrowing {show_amounts(from_pools)} beyond its reservation" if from_pools else ""
        )
        gates.append(f"pool {gang.pool}{' as revocable' if gang.revocable else loan}")
    message = f"It gets {show_amounts(gang.size)} in {' and '.join(gates)}."
    borrowed = to_numbers(from_cohort or from_pools) if from_cohort or from_pools else None
    return GangAdmitted(gang.id, gang.attempt, gang.pool, gang.queue, tasks, message, borrowed)
