"""One cvxpy model a file, as pure functions of arrays."""
