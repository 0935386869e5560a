"""Explains one row's prediction."""
