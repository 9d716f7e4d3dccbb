"""PER and PIP for a conic solver."""

import cvxpy as cp
import numpy as np

from formulations import per
from formulations.program import Program
from osa.backends.exact.listed_shop import ListedShop
from osa.backends.exact.prepared import Prepared
from osa.certificate.record import Prices
from osa.data.arrays import Floats, Mask, Positions
from osa.problems.per import PER
from osa.sweeps.allocation import Allocation, Explicit

SOLVERS = ("CLARABEL", "ECOS", "SCS")
MOST_PAIRS = 250_000

_UNSEEN = 1e-6  # of the heaviest user's weight
_TRACE = 1e-6  # of the most that a pair would take
_NO_ROOM = 1e-12  # of a user's best surplus


def formulate(problem: PER) -> tuple[Program, Positions, Positions]:
    """A pair with no positive coefficient is left out: its utility would not be concave."""
    market = ListedShop.of(problem)
    kept = (market.coefficient > 0) & (market.capacity > 0)
    user, item, wanting = market.user[kept], market.item[kept], market.utopia > 0
    lot = problem.lot[item]
    program = per.model(
        user,
        item,
        market.coefficient[kept],
        market.price[kept] / lot,
        lot,
        market.capacity[kept] * lot,
        problem.shop.supply * problem.lot,
        problem.floor,
        lambda counted: (
            market.welfare(counted[wanting], wanting) if wanting.any() else cp.sum(counted)
        ),
        problem.sense == "minimize",
    )
    return program, user, item


def prepare(problem: PER) -> Prepared:
    market = ListedShop.of(problem)
    return _Stage(market, np.zeros(len(market.user)), market.utopia > 0).prepared()


class _Stage:
    """One solve, for the `users` marked, with the quantities of all others `settled`.

    A sum does not see a light user, nor does max-min see anyone above the worst, so a solver
    leaves what they get to chance. The next stage shares what is left among them alone.
    """

    def __init__(
        self, market: ListedShop, settled: Floats, users: Mask, prices: Prices | None = None
    ) -> None:
        self._market, self._users, self._prices = market, users, prices
        self._settled, self._most = self._presolve(np.where(users[market.user], 0, settled))
        self._open = self._most > 0
        self._left = market.left(self._settled)
        self._items, item = np.unique(market.item[self._open], return_inverse=True)
        reach = market.surplus(self._most)
        self._reach = np.where(reach > 0, reach, market.utopia)[users]
        self._deciding = (reach > 0)[users]
        self._program = None
        if not self._open.any():
            return
        sure = market.surplus(self._settled)[users]
        best = sure + reach[users]
        ends = [market.welfare(cp.Constant(end), users).value for end in (best, (sure + best) / 2)]
        self._scale = float(ends[0] - ends[1]) / users.sum() or 1.0
        self._program = per.normalised(
            (np.cumsum(users) - 1)[market.user[self._open]],
            item,
            market.coefficient[self._open],
            market.price[self._open],
            self._most[self._open],
            self._left[self._items],
            np.where(reach > 0, market.problem.floor, -np.inf)[users],
            sure,
            self._reach,
            lambda counted: (market.welfare(counted, users) - ends[0]) / self._scale,
        )

    def prepared(self) -> Prepared:
        return Prepared(self._program, self._read, self._rest)

    def _presolve(self, settled: Floats) -> tuple[Floats, Floats]:
        """Settle the items that go round, and the users who need their best to meet a floor."""
        market, undecided = self._market, self._users[self._market.user]
        while True:
            left = market.left(settled)
            most = np.where(undecided, market.most(left), 0)
            best = market.surplus(settled + most)
            tight = market.problem.floor >= best - _NO_ROOM * np.abs(best)
            plenty = market.pairs(most).item_totals() <= left
            decided = (most > 0) & (plenty[market.item] | tight[market.user])
            if not decided.any():
                return settled, most
            settled, undecided = np.where(decided, most, settled), undecided & ~decided

    def _read(self) -> tuple[Allocation, Prices]:
        quantity = self._market.with_floors_kept(self._quantity())
        return Explicit(self._market.pairs(quantity)), self._prices or self._duals()

    def _quantity(self) -> Floats:
        market, quantity = self._market, self._settled.copy()
        if self._program is not None:
            quantity[self._open] = self._program.quantity.value.clip(0, self._most[self._open])
            # An interior-point solver leaves a trace on the pairs that get nothing.
            prices = self._duals()
            bids = prices.user[market.user] * (market.coefficient - market.price)
            quantity[(bids < prices.item[market.item]) & (quantity < _TRACE * self._most)] = 0
        return market.fitted(quantity, ~self._open)

    def _duals(self) -> Prices:
        market, users = self._market, self._users
        weight, shadow_price = np.zeros(len(users)), np.zeros(len(self._left))
        if self._program is None:
            welfare, utopia = market.problem.welfare, market.utopia[users]
            weight[users] = welfare.worth(market.problem.weights[users], utopia)
            weight[users] *= welfare.marginal(utopia, utopia)
        else:
            weight[users] = self._weights() * self._scale / self._reach
        # An item that ran out before the solve is worth its best bid for one more lot.
        bids = weight[market.user] * (market.coefficient / (1 + self._settled) - market.price)
        bidding = (self._left[market.item] == 0) & (self._settled < market.capacity)
        np.maximum.at(shadow_price, market.item[bidding], bids[bidding])
        if self._program is not None:
            stock = np.fmax(self._program.limits["supply"].dual_value, 0)
            shadow_price[self._items] = stock * self._scale / self._left[self._items]
        return Prices(weight, shadow_price)

    def _weights(self) -> Floats:
        assert self._program is not None
        return np.fmax(self._program.limits["surplus"].dual_value, 0)

    def _rest(self) -> Prepared | None:
        if self._program is None:
            return None
        weights, users = self._weights(), self._users.copy()
        users[users] = self._deciding & (weights < _UNSEEN * weights[self._deciding].max())
        if not users.any():
            return None
        return _Stage(
            self._market, self._quantity(), users, self._prices or self._duals()
        ).prepared()
