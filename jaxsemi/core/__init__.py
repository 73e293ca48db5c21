"""What every model shares: parameters, protocols, formulas, tracing and draws."""
