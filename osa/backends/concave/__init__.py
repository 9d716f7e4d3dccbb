"""The gradient backend for PER and PIP: a search over one weight for each user."""

from contextlib import suppress

from osa.backends.answer import Answer, Settings
from osa.backends.concave.answers import best_answer, with_sold_out_prices
from osa.backends.concave.search import Search
from osa.backends.concave.start import start_of
from osa.problems.per import PER
from osa.sweeps.utopia import utopia_of


def solve(problem: PER, settings: Settings) -> Answer:
    """The best feasible allocation found by the time that the gap closes or time runs out."""
    if isinstance(settings.earlier, PER):
        utopia_of(problem.shop, settings.workers, like=settings.earlier.shop)
    search = Search(problem, settings)
    if search.goal.at_stake.any():
        with suppress(TimeoutError):
            search.run(start_of(search))
    return with_sold_out_prices(best_answer(search.progress, settings), problem, settings.workers)
