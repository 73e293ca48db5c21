"""Building blocks for a study's models and estimators: distributions, ranks, fits and resampling.

Each works on one replication, in JAX. The words are those of SciPy and statsmodels.

>>> import jax
>>> from jaxsemi import stats
>>> x = stats.expon.rvs(jax.random.key(0), scale=2.0, size=5)
>>> sorted(stats.rankdata(x).tolist())
[1.0, 2.0, 3.0, 4.0, 5.0]
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
