"""The objective, bound and violation of any allocation."""
