"""Biased matrix factorisation, `alpha + beta_i + gamma_j + u_i . v_j`, under any smooth loss."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from osa.data.arrays import Floats, Positions
from osa.data.numbers import AMOUNT, read_count, read_number
from osa.data.pairs import FactorPairs
from osa.sweeps.compiler import vector_kernel

Loss = Callable[[Floats], tuple[float, Floats]]
"""From the value of each record to the total loss, and its slope in each value."""

_MOMENTUM, _MEMORY = 0.8, 0.99
_LEAST_SQUARES_STEPS = 60


@dataclass(frozen=True, eq=False)
class Factorisation:
    """Minimise `loss(values of the records) + reg * ||parameters||^2`.

    The parameters are one flat array: `alpha`, then a row of bias and factors for each user,
    then one for each item. Without `biased`, all biases stay at zero.
    """

    user: Positions
    item: Positions
    shape: tuple[int, int]
    rank: int
    loss: Loss
    reg: float
    biased: bool = True
    non_negative: bool = False

    def objective(self, parameters: Floats) -> tuple[float, Floats]:
        """The penalised loss and its gradient."""
        values = np.empty(len(self.user), parameters.dtype)
        _predict(self.user, self.item, *self._sides(parameters), values)
        total, slope = self.loss(values + parameters[0])
        gradient = 2 * self.reg * parameters
        gradient[0] += slope.sum()
        _chain(self.user, self.item, slope, *self._sides(parameters), *self._sides(gradient))
        return total + self.reg * float(np.square(parameters).sum()), gradient

    def fit(self, guess: Floats, *, steps: int, seed: int) -> FactorPairs:
        """Descend by projected Adam, from biases that give each item its `guess`.

        A user's factors come out as `[1, beta, u]`, and an item's as `[alpha + gamma, 1, v]`.
        """
        parameters, lower, stride = self._start(guess, seed)
        mean, power = np.zeros_like(parameters), np.zeros_like(parameters)
        for step in range(1, steps + 1):
            _, gradient = self.objective(parameters)
            unbias = np.sqrt(1 - _MEMORY**step) / (1 - _MOMENTUM**step)
            _adam(parameters, gradient, mean, power, lower, stride, unbias * (1 - step / steps))
        users, items = self._sides(parameters.astype(np.float64))
        items[:, 0] += parameters[0]
        return FactorPairs(np.insert(users, 0, 1, axis=1), np.insert(items, 1, 1, axis=1))

    def _start(self, guess: Floats, seed: int) -> tuple[Floats, Floats, Floats]:
        """The first parameters, their lower limits, and the length of each one's first step."""
        size = 1 + sum(self.shape) * (1 + self.rank)
        scale = float(np.median(np.abs(guess))) or 1.0
        # Without biases the factors must carry the whole value; with them they start small.
        spread = 2 * np.sqrt(scale / max(self.rank, 1)) * (0.2 if self.biased else 1)
        parameters = spread * np.random.default_rng(seed).random(size, np.float32)
        if not self.non_negative:
            parameters -= spread / 2
        lower = np.full(size, 0.0 if self.non_negative else -np.inf)
        stride = np.full(size, 0.1 * np.sqrt(scale))
        for array, bias in (parameters, 0), (lower, -np.inf), (stride, 0.1 * scale * self.biased):
            array[0] = array[1 :: 1 + self.rank] = bias
        if self.biased:
            parameters[0] = np.median(guess)
            self._sides(parameters)[1][:, 0] = guess - parameters[0]
        return parameters.astype(np.float32), lower.astype(np.float32), stride.astype(np.float32)

    def _sides(self, parameters: Floats) -> tuple[Floats, Floats]:
        rows = parameters[1:].reshape(-1, 1 + self.rank)
        return rows[: self.shape[0]], rows[self.shape[0] :]


def least_squares(
    user: Positions,
    item: Positions,
    target: Floats,
    shape: tuple[int, int],
    rank: int,
    reg: float,
    seed: int,
    non_negative: bool = False,
) -> FactorPairs:
    """Fit the records alone by squared error: with biases, or else with non-negative factors."""
    rank, reg = read_count(rank, "rank"), read_number(reg, "reg", AMOUNT)
    loss, biased = squared_error(target), not non_negative
    problem = Factorisation(user, item, shape, rank, loss, reg, biased, non_negative)
    return problem.fit(np.full(shape[1], target.mean()), steps=_LEAST_SQUARES_STEPS, seed=seed)


def squared_error(target: Floats) -> Loss:
    target = target.astype(np.float32)

    def loss(values: Floats) -> tuple[float, Floats]:
        error = values - target
        return float(np.square(error).sum()), 2 * error

    return loss


@vector_kernel
def _predict(
    user: Positions, item: Positions, users: Floats, items: Floats, values: Floats
) -> None:
    for record in range(len(user)):
        u, v = users[user[record]], items[item[record]]
        value = u[0] + v[0] - u[0] * v[0]  # the loop counts the biases as factors
        for k in range(len(u)):
            value += u[k] * v[k]
        values[record] = value


@vector_kernel
def _chain(
    user: Positions,
    item: Positions,
    slope: Floats,
    users: Floats,
    items: Floats,
    user_gradient: Floats,
    item_gradient: Floats,
) -> None:
    for record in range(len(user)):
        u, v = users[user[record]], items[item[record]]
        du, dv = user_gradient[user[record]], item_gradient[item[record]]
        weight = slope[record]
        user_bias, item_bias = du[0] + weight, dv[0] + weight
        for k in range(len(u)):
            du[k] += weight * v[k]
        for k in range(len(u)):
            dv[k] += weight * u[k]
        du[0], dv[0] = user_bias, item_bias


@vector_kernel
def _adam(
    parameters: Floats,
    gradient: Floats,
    mean: Floats,
    power: Floats,
    lower: Floats,
    stride: Floats,
    pace: float,
) -> None:
    for k in range(len(parameters)):
        mean[k] = _MOMENTUM * mean[k] + (1 - _MOMENTUM) * gradient[k]
        power[k] = _MEMORY * power[k] + (1 - _MEMORY) * gradient[k] ** 2
        move = pace * stride[k] * mean[k] / (np.sqrt(power[k]) + 1e-12)
        parameters[k] = max(parameters[k] - move, lower[k])
