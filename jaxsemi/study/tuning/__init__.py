"""Minimising a risk by its gradient."""
