"""The asymptotic variances that the estimators should approach, and whether they exist."""
