"""Which function stands in for which task on the GPU."""

from collections.abc import Callable
from typing import Any

from osa.sweeps import offers, poisson, screening, streaming, utopia
from osa.sweeps.cuda import concave, linear
from osa.sweeps.cuda import poisson as cuda_poisson

TWINS: dict[Callable[..., Any], Callable[..., Any]] = {
    utopia.utopia_chunk: concave.utopia_chunk,
    streaming.stream_chunk: concave.stream_chunk,
    screening.screen_chunk: concave.screen_chunk,
    offers.best_offers: linear.best_offers,
    poisson.sweep_chunk: cuda_poisson.sweep_chunk,
}
