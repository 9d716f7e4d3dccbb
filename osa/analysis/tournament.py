"""The place of the largest of some changing numbers, for kernels. Of equals, the first wins.

Entry `size + k` of `winner` is `k`, and each entry `node` below `size` holds the better of
`2 * node` and `2 * node + 1`. So `winner[1]` is the best of all.
"""

from osa.compiler import inlined
from osa.data.arrays import Floats, Positions


@inlined
def play(number: Floats, winner: Positions, size: int) -> None:
    """Rank the first `size` numbers."""
    for k in range(size):
        winner[size + k] = k
    for node in range(size - 1, 0, -1):
        _match(number, winner, node)


@inlined
def replay(number: Floats, winner: Positions, size: int, k: int, new: float) -> None:
    """Change one number."""
    number[k], node = new, (size + k) // 2
    while node:
        _match(number, winner, node)
        node //= 2


@inlined
def _match(number: Floats, winner: Positions, node: int) -> None:
    a, b = winner[2 * node], winner[2 * node + 1]
    first, second = min(a, b), max(a, b)
    winner[node] = second if number[second] > number[first] else first
