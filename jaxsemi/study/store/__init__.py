"""A folder of results: what it holds, who may add to it, and reading it back."""
