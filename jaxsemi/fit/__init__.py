"""Fits to real data."""
