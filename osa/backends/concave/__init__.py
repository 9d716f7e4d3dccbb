"""The gradient backend for PER and PIP: a search over one weight for each user."""

from osa.backends.concave.search import solve

__all__ = ["solve"]
