"""TOML configs to studies."""
