from osa.compiler import bare_kernel, formula, kernel, vector_kernel

__all__ = ["bare_kernel", "formula", "kernel", "vector_kernel"]
