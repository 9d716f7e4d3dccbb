"""Lists on which every place is backed by stock."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from osa.data.arrays import Floats, Positions
from osa.data.errors import InputError
from osa.data.forms import Pairs
from osa.data.numbers import read_count
from osa.data.pairs import SparsePairs
from osa.economics.welfare import Shortfall, Utilitarian
from osa.problems.assignment import Assignment
from osa.problems.tsm import TSM
from osa.solution.solution import Solution
from osa.solving import solve
from osa.sweeps.workers import Threads

_CANDIDATES_A_PLACE = 3
_LEAST_CANDIDATES = 1 << 19  # in all, so that a small market offers every pair
_HIGHEST_BID = 1e9  # for an item that costs nothing


def reserve(solution: Solution, k: int) -> pd.DataFrame:
    """Lists of at most `k` that promise no item more often than it has whole lots.

    A pair's bid is its utility over its price with the user's markup, so it follows the welfare
    weights of the PER, PIP or TSM `solution`. The lists have the largest sum of bids that stock
    allows. Under a fair welfare they first reach as many users as they can.

    Returns:
        `user, rank, item, quantity`. A place is one lot, or the pair's capacity if that is less.
    """
    if not isinstance(solution, Solution) or solution.problem.family == "linear":
        raise InputError(
            "reserve takes the solution of a PER, PIP or TSM problem; a linear problem's "
            "recommend(k) already respects its capacities"
        )
    problem: Any = solution.problem
    k, lots = read_count(k, "k"), np.floor(problem.shop.supply * (1 + 1e-12))
    user, item, bid, quantity = _candidates(solution, k, lots)
    chosen = _assign(user, item, bid, k, lots, solution.threads)
    if _is_fair(problem) and len(np.unique(user[chosen])) < len(np.unique(user)):
        reached = _assign(user, item, np.ones(len(user)), 1, lots, solution.threads)
        least = np.bincount(user[reached], minlength=len(problem.users))
        chosen = _assign(user, item, bid, k, lots, solution.threads, least)
    chosen = chosen[np.lexsort((item[chosen], -bid[chosen], user[chosen]))]
    user, item = user[chosen], item[chosen]
    return pd.DataFrame(
        {
            "user": problem.users.index.take(user),
            "rank": np.arange(1, len(user) + 1) - np.searchsorted(user, user),
            "item": problem.items.index.take(item),
            "quantity": quantity[chosen] * problem.lot[item],
        }
    )


def _is_fair(problem: Any) -> bool:
    """The paper's rule and the totals are content to leave a user with nothing."""
    return not isinstance(problem, TSM) and type(problem.welfare) not in (Shortfall, Utilitarian)


def _candidates(
    solution: Solution, k: int, lots: Floats
) -> tuple[Positions, Positions, Floats, Floats]:
    """Each user's highest bids and the solution's stored pairs, by item, with bid and quantity."""
    problem: Any = solution.problem
    shop, allocation, (m, n) = problem.shop, solution.answer.allocation, problem.shop.shape
    ranking = problem.served_by("osa.solution").ranking(problem, solution.answer)
    ranking = replace(ranking, in_stock=ranking.in_stock & (lots > 0))
    width = min(max(_CANDIDATES_A_PLACE * k, _LEAST_CANDIDATES // max(m, 1)), max(n, 1))
    given = ranking.stored.where((ranking.stored.value > 0) & (lots[ranking.stored.item] > 0))
    with closing(Threads(solution.threads)) as workers:
        best = replace(ranking, stored=given).top(
            allocation, np.arange(m), width, None, True, workers
        )
    pairs = SparsePairs.from_repeats(
        np.concatenate([best.row, given.user]), np.concatenate([best.item, given.item]), (m, n)
    )
    user, item, bids = pairs.user, pairs.item, ranking.bids
    a = shop.coefficients.at(user, item)
    value = a if bids.values is shop.coefficients else bids.values.at(user, item)
    bid = (1 + bids.of(value, user, item)).clip(1 / _HIGHEST_BID, _HIGHEST_BID)
    wanted = a * np.log(2) > shop.cost[item] if isinstance(problem, TSM) else a > shop.price[item]
    wanted |= given.find(user, item)[1]
    quantity = np.minimum(bids.capacity.at(user, item), 1)
    return user[wanted], item[wanted], bid[wanted], quantity[wanted]


def _assign(
    user: Positions,
    item: Positions,
    value: Floats,
    k: int,
    lots: Floats,
    threads: int | None,
    least: Positions | None = None,
) -> Positions:
    """Which of the pairs, sorted by item and then by user, the best assignment takes."""
    if not len(user):
        return np.zeros(0, np.intp)
    problem = Assignment(
        Pairs(user, item, value),
        k,
        pd.Series(lots),
        pair_capacity=1,
        user_minimum=0 if least is None else pd.Series(least),
    )
    taken = solve(problem, threads=threads, progress=False).allocation
    width = np.int64(user.max()) + 1
    return np.searchsorted(item * width + user, taken["item"] * width + taken["user"])
