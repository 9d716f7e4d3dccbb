"""The outer loop of Algorithm 1, and the repair that makes its last point feasible."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from osa.backends import concave
from osa.backends.answer import Answer, Settings
from osa.backends.penalty.descent import SWEEPS_A_STEP, descend, trial_of
from osa.backends.penalty.loss import Loss
from osa.backends.penalty.trial import Sums, Trial
from osa.certificate.concave import Totals, conclude, goal_for
from osa.certificate.record import FEASIBLE
from osa.compiling import clock
from osa.data.arrays import Floats, Mask
from osa.data.errors import InputError, SolverError
from osa.data.numbers import read_count
from osa.data.pairs import SparsePairs
from osa.economics.goal import Goal
from osa.problems.per import PER
from osa.sweeps.allocation import Allocation, Explicit
from osa.sweeps.workers import Workers

MOST_FREE = 2_000_000
"""The most pairs whose quantities may all be unknowns."""

_GROWTH = 2.0
_WIDEST, _BROKEN = 0.1, 0.03  # corners: the first, and the least while a limit is broken
_PAIRS_A_ROUND = 1_000_000_000


@dataclass(frozen=True, kw_only=True)
class Penalty:
    """The PER paper's heuristic for PER and PIP, as a `backend`. It seldom reaches the optimum.

    Args:
        rank: The quantities are a non-negative factorisation of this rank, with a bias for each
            user and item. With `None`, each is an unknown of its own.
        rounds: How often the barrier is halved. As many again follow while a limit is broken.
        steps: Steps of descent in a round. By default 100, falling to 3 on the largest markets.
        seed: For the first factors.
    """

    rank: int | None = 20
    rounds: int = 12
    steps: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        read_count(self.rounds, "rounds")
        for name in "rank", "steps":
            if getattr(self, name) is not None:
                read_count(getattr(self, name), name)
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed is {self.seed!r}; it must be a whole number, 0 or more")

    def solve(self, problem: PER, settings: Settings) -> Answer:
        shop, workers, (m, n) = problem.shop, settings.workers, problem.shop.shape
        if self.rank is None and m * n > MOST_FREE:
            raise InputError(
                f"this problem has {m * n:,} pairs, and Penalty(rank=None) takes at most "
                f"{MOST_FREE:,}; give a rank, or use backend='gradient'"
            )
        # The method has no bound of its own. With the optimum's, its gap is its true distance.
        best = concave.solve(problem, replace(settings, report=lambda gap: None))
        bound = best.certificate.bound * (-1 if problem.sense == "minimize" else 1)
        goal = goal_for(problem, workers)
        if not goal.utopia.any():  # nobody wants anything
            return best
        loss, unknowns, sums, sweep_seconds = self._start(problem, goal, workers)
        steps = self.steps or int(np.clip(_PAIRS_A_ROUND // (m * n), 3, 100))
        repair = 1 if problem.baseline is None else 3

        def no_time_for(sweeps: int) -> bool:
            return settings.out_of_time((sweeps + repair) * sweep_seconds)

        for done in range(2 * self.rounds):
            if no_time_for(1 + SWEEPS_A_STEP):
                break
            unknowns, sums = descend(loss, unknowns, sums, steps, no_time_for)
            oversold, short = sums.allocated > shop.supply, _short(problem, sums)
            broken = oversold.any() or short.any()
            if done + 1 >= self.rounds and not broken:
                break
            # A hinge is exact only once its weight passes its limit's shadow price.
            loss = replace(
                loss,
                barrier=loss.barrier / _GROWTH,
                supply=np.where(oversold, _GROWTH, 1) * loss.supply,
                floor=np.where(short, _GROWTH, 1) * loss.floor,
                corner=max(loss.corner / _GROWTH, min(loss.corner, _BROKEN) if broken else 0),
            )
        trial, sums = _repaired(problem, trial_of(shop, unknowns), sums, settings)
        totals = Totals(
            sums.surplus - goal.sure, sums.user_quantity, sums.allocated, 0.0, sums.surplus
        )
        return Answer(_stored_if_small(trial), best.prices, conclude(problem, goal, totals, bound))

    def _start(
        self, problem: PER, goal: Goal, workers: Workers
    ) -> tuple[Loss, Floats, Sums, float]:
        """Small, near-equal shares, weights in the problem's own units, and a sweep's seconds."""
        shop, (m, n) = problem.shop, problem.shop.shape
        most = np.minimum(shop.capacity.default, 1.0)
        each = np.minimum(shop.supply / m, np.where(most > 0, most, 1.0)).clip(min=1e-30) / 2
        if self.rank is None:
            unknowns = np.repeat(each[:, None], m, axis=1)
        else:
            # A bias is a component that is flat on one side.
            unknowns = np.random.default_rng(self.seed).lognormal(-0.5, 1, (n + m, self.rank + 2))
            unknowns[n:, 0] = unknowns[:n, 1] = 1
            unknowns[:n] *= each[:, None] / (self.rank + 2)
        loss = Loss(problem, goal, workers, 0, each, np.zeros(m), _WIDEST)
        began = clock()
        sums = trial_of(shop, unknowns).sums(workers)
        seconds = clock() - began
        while (sums.surplus < 0).any():
            unknowns[:n] /= 8
            sums = trial_of(shop, unknowns).sums(workers)
        weight = loss.welfare(sums)[1]
        gain = float(weight @ sums.surplus)
        per_lot = np.abs(sums.item_surplus) / np.maximum(sums.allocated, 1e-300)
        supply = _GROWTH * gain / sums.surplus.sum() * per_lot
        floor = np.maximum(
            4 * weight, 4 * gain / m / np.where(problem.floor > 0, problem.floor, np.inf)
        )
        loss = replace(loss, barrier=0.1 * gain / sums.pairs, supply=supply, floor=floor)
        return loss, unknowns, sums, seconds


def _short(problem: PER, sums: Sums) -> Mask:
    return sums.surplus < problem.floor - FEASIBLE / 10 * np.abs(problem.floor)


def _repaired(problem: PER, trial: Trial, sums: Sums, settings: Settings) -> tuple[Trial, Sums]:
    """Scale oversold items down, then blend in as little of the baseline as meets every floor."""
    supply, baseline, workers = problem.shop.supply, problem.baseline, settings.workers
    share = np.divide(supply, sums.allocated, out=trial.share.copy(), where=sums.allocated > supply)
    if (share != trial.share).any():
        trial = replace(trial, share=share)
        sums = trial.sums(workers)
    if baseline is not None:
        for part in np.geomspace(4.0**-6, 1, 7):
            if not _short(problem, sums).any():
                break
            if part < 1 and clock() >= settings.deadline:
                continue
            extra = baseline.with_values(part * baseline.value)
            trial = replace(trial, share=(1 - part) * share, extra=extra)
            sums = trial.sums(workers)
    short = np.flatnonzero(_short(problem, sums))
    if len(short):
        raise SolverError(
            f"the penalty method left {problem.users.describe(short)} below the floor; give it "
            "more time or rounds, or use backend='gradient'"
        )
    return trial, sums


def _stored_if_small(trial: Trial) -> Allocation:
    values, (m, n) = trial.shop.coefficients, trial.shape
    if m * n > MOST_FREE and not isinstance(values, SparsePairs):
        return trial
    user, item, quantity = map(np.concatenate, zip(*trial.blocks(), strict=True))
    return Explicit(SparsePairs.from_columns(user, item, quantity, (m, n)))
