"""The factors of a user who was not there when the utilities were fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from osa.data.arrays import Floats
from osa.data.ids import Ids


@dataclass(frozen=True, eq=False)
class FoldIn:
    """A user's factors are `base` plus the row of `steps` of each item that they bought.

    Someone who bought none of `items` gets the factors of a `typical` user.
    """

    items: Ids
    base: Floats
    steps: Floats
    typical: Floats

    def factors(self, bought: Any) -> Floats:
        """From the ids of the items bought. Repeats and unknown items say nothing."""
        known = np.setdiff1d(self.items.match(bought, "purchases"), -1)
        return self.base + self.steps[known].sum(axis=0) if len(known) else self.typical
