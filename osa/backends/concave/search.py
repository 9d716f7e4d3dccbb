"""The outer loop: when to screen, when to step, and when to stop."""

import os
from contextlib import suppress
from dataclasses import replace
from time import perf_counter

import numpy as np

from osa.backends.answer import Answer, Settings
from osa.backends.concave import answers, stand_ins
from osa.backends.concave.contest import Clearing, Contest
from osa.backends.concave.floors import Floors
from osa.backends.concave.newton import Newton, balance, rescaled
from osa.certificate.concave import gap_of, goal_for, safe_bound
from osa.certificate.record import Prices
from osa.data.arrays import Floats
from osa.data.errors import InfeasibleError, InputError, SolverError
from osa.problems.per import PER
from osa.sweeps.utopia import utopia_of

_PATIENCE = 60  # steps without progress
_POLISHED = 1 << 13  # a working set this small is solved to the last digits: it costs nothing
_ROUGH_FROM = 1 << 26  # streamed pairs that repay compiling kernels in single precision
from osa.backends.concave.newton import E

DEBUG = os.environ.get("OSA_DEBUG")


def solve(problem: PER, settings: Settings) -> Answer:
    """The best feasible allocation found by the time that the gap closes or time runs out."""
    search = _Search(problem, settings)
    if search.goal.at_stake.any():
        with suppress(TimeoutError):
            search.run()
    answer = search.answer()
    return answers.with_sold_out_prices(answer, problem, search.utopia, settings.workers)


class _Search:
    def __init__(self, problem: PER, settings: Settings, depth: int = 0) -> None:
        self.depth, self.last, self.patience = depth, None, 30 if depth else _PATIENCE
        self.t0 = perf_counter()
        self.problem, self.settings = problem, settings
        shop = problem.shop
        self.utopia = utopia_of(shop, settings.workers)
        if len(unbounded := np.flatnonzero(~np.isfinite(self.utopia.demand))):
            raise InputError(
                f"the problem is unbounded: users want {problem.items.describe(unbounded)}, which "
                "is free and unlimited; give it a price, a finite supply or a pair capacity"
            )
        self.goal = goal_for(problem, settings.workers)
        self.floors = Floors(problem, self.goal)
        contested = np.flatnonzero(self.utopia.contested)
        self.contest = Contest(shop, contested, settings.workers, problem.baseline)
        self.best: Clearing | None = None
        # With no shadow prices everybody has their utopia, which bounds any welfare.
        self.prices = Prices(self.goal.marginal(self.goal.at_stake), np.zeros(shop.shape[1]))
        self.bound = self.goal.value(self.goal.at_stake)
        self.best_value = -np.inf
        self.rough = False

    def run(self) -> None:
        goal, contest, floors, tol = self.goal, self.contest, self.floors, self.settings.tol
        start, guess = self._start()
        needy = np.flatnonzero((floors.need > 0) | goal.insatiable)
        guess = contest.screen(start, guess, needy)
        self.rough = len(contest.streamed) * len(start) >= _ROUGH_FROM
        point = self._clear(start, guess)
        if self.cold:
            point = rescaled(goal, np.full(len(start), -np.inf), point)
        lowest, near, total = np.inf, 0, 0
        newton = Newton(goal, self._clear)
        newton.ceiling = contest.ceiling
        least, waited, steps, before = np.inf, 0, 0, np.inf
        while waited < self.patience and not self.settings.out_of_time():
            self.last = point
            doubt = contest.doubt(point)
            exact = not point.rough and not (doubt > 1).any()
            gap, scale = self._gap(point, exact)
            aims = floors.aims(point, tol * scale / 4)
            now = balance(
                goal, aims, point, np.inf if exact else contest.ceiling(point.shadow_price)
            )
            if DEBUG:
                print(f"{'  '*self.depth}{perf_counter()-self.t0:.3f} gap {gap:.1e} damp {newton.damping.max():.0e} res {now.residual:.1e} ws {contest.working_set.pairs.size} links {sum(len(l.user) for l in point.hessian.links)} streamed {len(contest.streamed)} rough {point.rough} doubt {(doubt>1).sum()} met {floors.met(point)} len {getattr(newton,'length',0):.2g} cg {point.hessian.COUNT} off {(np.abs(now.imbalance*point.weight)>1e-3*now.unit).sum()} zero {(point.surplus==0).sum()}")  # fmt: skip
            done = now.residual <= tol**0.5 and (
                self.depth > 0 or (gap <= tol and floors.met(point))
            )
            if done and self.depth:
                return
            if exact and done:
                small = contest.working_set.pairs.size <= _POLISHED and not len(contest.streamed)
                self.best, self.best_value = point, np.inf
                if not small or now.residual < 1e-10 or now.residual > least / 2:
                    return
            if exact and not done and gap <= tol and now.residual <= tol**0.5:
                near += 1
                if near > 2 and answers.restored(
                    self.problem, self.utopia, goal, point, self.prices, self.bound
                ).certificate.proves(tol):
                    return
            if exact and floors.unreachable(point):
                raise floors.explain(contest, point, start)
            off = float(
                np.log1p(np.abs(now.imbalance * point.weight)[now.free] / now.unit[now.free]).sum()
            )
            dual = goal.bound(point.weight, aims, point.surplus, point.unsold)
            better = (
                now.residual < 0.9 * least
                or dual < lowest - 1e-3 * min(gap, 1) * scale
                and gap > tol
            )
            least, lowest, waited = (
                min(least, now.residual),
                min(lowest, dual),
                0 if better else waited + 1,
            )
            if (doubt > 1).any() and (now.residual < 0.05 or steps >= E("STEPS", 4)):
                guess = contest.screen(point.weight, point.shadow_price, needy)
                weight = point.weight
                if (
                    len(needy)
                    and not len(contest.streamed)
                    and not len(point.streamed)
                    and now.residual > 0
                    and E("PRE", 0)
                ):
                    weight = newton.replied(
                        point, contest.working_set, aims, weight, point.shadow_price, 0.0
                    )
                    if np.abs(np.log((weight + 1e-300) / (point.weight + 1e-300))).max() < 1e-3:
                        weight = point.weight
                    else:
                        weight = np.minimum(weight, point.weight)
                        guess = point.shadow_price
                point, steps = self._clear(weight, guess), 0
                least = lowest = before = np.inf
                continue
            if self.rough and (now.residual < 20 * tol**0.5 or now.residual < 3e-3 or waited > 2):
                self.rough = False
            total += 1
            replies = (len(needy) > 0 or total > 5) and len(contest.streamed) < len(
                contest.items
            ) / 2
            point = newton.step(point, aims, now, len(contest.streamed) > 0, replies)
            steps += 1
        self._gap(point, not point.rough and not (contest.doubt(point) > 1).any())

    def answer(self) -> Answer:
        problem, utopia, goal = self.problem, self.utopia, self.goal
        if self.best is not None:
            found = answers.cleared(problem, utopia, goal, self.best, self.bound)
            if found.certificate.proves(self.settings.tol):
                return found
        spare = answers.restored(problem, utopia, goal, self.last, self.prices, self.bound)
        choices = [spare] if self.best is None else [found, spare]
        feasible = [answer for answer in choices if answer.certificate.feasible]
        if not feasible:
            raise SolverError(
                "no allocation that meets every floor was found"
                + (
                    " in time; raise time_limit"
                    if self.settings.out_of_time()
                    else "; the floors leave next to no room, so lower them a little"
                )
            )
        return min(feasible, key=lambda answer: answer.certificate.gap)

    def _start(self) -> tuple[Floats, Floats]:
        goal, warm, shop = self.goal, self.settings.warm_start, self.problem.shop
        live = goal.at_stake > 0
        weight = goal.marginal(goal.at_stake * np.where(live, 0.5, 1))
        if E("POW", 0) and goal.insatiable.any():
            u = goal.at_stake[live]
            weight[live] = np.median(weight[live]) * (np.median(u) / u) ** E("POW", 0)
        if warm is None:
            warm = self._rehearsal()
        self.cold = warm is None
        if warm is None:
            return weight, np.zeros(shop.shape[1])
        known = (warm.user > 0) & np.isfinite(warm.user) & live
        if known.any():
            weight[live] *= np.median(warm.user[known] / weight[known])
            weight[known] = warm.user[known]
        return np.maximum(weight, goal.least_weight), np.fmax(warm.item, 0)

    def _rehearsal(self) -> Prices | None:
        problem, contest, goal = self.problem, self.contest, self.goal
        shop = problem.shop
        n_users, n_items = shop.shape
        if goal.welfare.least_marginal and not len(self.floors.users):
            return None
        if len(contest.streamed) * n_users >= _ROUGH_FROM and len(contest.streamed) > 4096:
            items = np.arange(0, n_items, 32)
            small = self._rehearse(stand_ins.sampled(problem, items), 1e-3)
            if small is None:
                return None
            with np.errstate(all="ignore"):
                share = small.last.surplus / small.goal.at_stake
                growth = goal.marginal(share * goal.at_stake) / small.goal.marginal(
                    small.last.surplus
                )
            return Prices(small.last.weight * growth, np.zeros(n_items))
        items = contest.items[shop.supply[contest.items] > 0]
        each = shop.supply[items] / max(n_users / max(len(items), 1), 1)
        if (
            len(items)
            and (tiny := each.min() if shop.coefficients.size < 1e6 else np.median(each)) < 0.01
        ):
            size = np.ones(n_items)
            size[items] = np.minimum(each / (10 * max(tiny, 1e-14)), 1)
            soft = self._rehearse(stand_ins.softened(problem, size), 1e-4)
            if soft is not None:
                return Prices(soft.last.weight, soft.last.shadow_price / size)
        return None

    def _rehearse(self, problem: PER, tol: float) -> "_Search | None":
        with suppress(InfeasibleError):
            search = _Search(
                problem, replace(self.settings, tol=tol, report=lambda gap: None), self.depth + 1
            )
            if search.goal.at_stake.any():
                search.run()
            return search if search.last is not None else None
        return None

    def _clear(self, weight: Floats, guess: Floats) -> Clearing:
        return self.contest.clear(weight, guess, self.rough)

    def _gap(self, point: Clearing, exact: bool) -> tuple[float, float]:
        """The gap if the working set were the whole market. Keeps what `point` really proves."""
        goal = self.goal
        bound = safe_bound(self.problem, goal, point.weight, point.surplus, point.unsold)
        value = goal.value(point.surplus)
        if exact and bound <= self.bound:
            self.bound, self.prices = bound, Prices(point.weight, point.shadow_price)
        if not point.rough and value >= self.best_value and self.floors.met(point):
            self.best, self.best_value = point, value
        gap = gap_of(goal, point.surplus, bound)
        self.settings.report(gap)
        return gap, abs(goal.scale(bound, bound))
