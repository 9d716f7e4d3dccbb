"""The experiments of the two papers, rebuilt on public data."""
