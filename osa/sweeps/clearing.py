"""The shadow price at which one item's demand equals its supply."""

import numpy as np

from osa.compiler import bare_kernel, bare_vector_kernel, formula
from osa.data.arrays import Floats
from osa.economics.arithmetic import ONE, ZERO, Real
from osa.sweeps.formulas import lots, response
from osa.sweeps.rows import limit_of

MOST_STEPS = 300
UNTRIED = -1.0
"""The lower end of the bracket until some price is known to oversell."""
INFINITY = np.inf


@formula
def next_price(
    price: float, low: float, high: float, over: float, slope: float, free: float
) -> float:
    """The price to try next, strictly between `low` and `high`.

    At `price`, demand is `over` supply and falls at the rate `slope`. Buyers between their
    limits hold `free = sum(1 + Q)`, which is nearly a hyperbola in the price, so the step is
    Newton's on its reciprocal. Pair capacities make flat stretches, where the bracket takes over.
    """
    step = over / slope
    if free > over * (1.0 - 1e-9):
        step = step * free / max(free - over, 1e-6 * free)
    guess = price + step
    if guess > 0.0 and guess > low and guess < high:
        result = guess
    elif low < 0.0:
        result = 0.0
    elif high == INFINITY:
        result = 16.0 * low if low > 0.0 else 1.0
    elif low > 0.0:
        result = low**0.5 * high**0.5
    else:
        result = high / 16.0
    return result


@formula
def settled(price: float, low: float, high: float, over: float, allowed: float) -> bool:
    """Whether the search is over: demand is near enough, or the price cannot be refined."""
    return abs(over) <= allowed or (price == 0.0 and over < 0.0) or low >= high * (1.0 - 1e-15)


@formula
def last_step(price: float, over: float, slope: float) -> float:
    """Newton's step from a settled price."""
    return max(price + over / slope, 0.0) if slope > 0.0 else price


@bare_kernel
def clear(
    a: Floats,
    inverse: Floats,
    limits: Floats | None,
    price: float,
    capacity: float,
    supply: float,
    guess: float,
    slack: float,
) -> tuple[float, float]:
    """A shadow price at which demand is within `slack` of supply, and a last step from it.

    The step squares the error, for callers that need not see the result.
    """
    rounding = 4 * (2.0**-23 if a.itemsize == 4 else 2.0**-52)
    shadow, low, high = guess, UNTRIED, INFINITY
    for _ in range(MOST_STEPS):
        sold, slope, free = _demand(a, inverse, limits, price, capacity, a.dtype.type(shadow))
        over = sold - supply
        if over > 0:
            low = shadow
        else:
            high = shadow
        if settled(shadow, low, high, over, slack * supply + rounding * free):
            break
        shadow = next_price(shadow, low, high, over, slope, free)
    return shadow, last_step(shadow, over + rounding * free, slope)


@bare_vector_kernel
def _demand(
    a: Floats, inverse: Floats, limits: Floats | None, price: float, capacity: float, shadow: Real
) -> tuple[float, float, float]:
    sold = slope = free = a.dtype.type(0)
    for i in range(len(a)):
        markup = shadow * inverse[i]
        per_cost, most = ONE / (price + markup), limit_of(capacity, limits, i)
        quantity = lots(a[i], price, markup, per_cost, most)
        fall = response(quantity, per_cost, most)
        sold += quantity
        slope += fall * inverse[i]
        free += ONE + quantity if fall > ZERO else ZERO
    return float(sold), float(slope), float(free)
