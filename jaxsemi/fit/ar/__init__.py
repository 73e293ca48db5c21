"""Autoregression fitted to a real series."""
