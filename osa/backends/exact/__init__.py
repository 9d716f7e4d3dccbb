"""The models in `formulations`, solved through cvxpy and accepted only on `osa`'s own check."""

from osa.backends.exact.formulating import formulate

__all__ = ["formulate"]
