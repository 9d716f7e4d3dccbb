"""From past orders and ratings to utilities, and the baselines."""
