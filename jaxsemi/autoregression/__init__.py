"""Autoregression with constraints (Wefelmeyer, Schick and Müller)."""
