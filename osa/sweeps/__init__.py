"""The map over blocks of pairs, its kernels, and allocations as block iterators."""
