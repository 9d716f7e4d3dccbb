"""The problems that `osa` solves, as frozen data."""
