"""Why one pair got what it got."""

from collections.abc import Hashable
from dataclasses import dataclass


@dataclass(frozen=True)
class Explanation:
    """`str()` gives the sentences, and the fields give their figures, in the user's units.

    `value` is what the pair's first unit is worth to the user and `price` what a unit costs.
    `user_price` and `item_price` are the shadow prices, as in the solution's tables. `binding`
    names the limit that stops the pair from getting more. `needed_value` is the `value` above
    which it would get more at these prices, or NaN if no value would do.
    """

    user: Hashable
    item: Hashable
    quantity: float
    value: float
    price: float
    user_price: float
    item_price: float
    binding: str
    needed_value: float
    sentences: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(self.sentences)
