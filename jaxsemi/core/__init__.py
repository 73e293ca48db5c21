"""What every model shares: parameters, protocols, paths, formulas and selection."""
