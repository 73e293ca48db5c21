"""Fitting a periodic curve to a real series, in float64 on the host."""
