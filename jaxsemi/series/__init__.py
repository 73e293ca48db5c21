"""Users' own data: reading tables, times and periods. Nothing here imports JAX."""
