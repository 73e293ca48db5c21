from .core.errors import InputError as InputError
from .core.parameters import Component as Component
from .core.parameters import parameter as parameter
from .core.paths import replace as replace
from .core.protocols import Estimator as Estimator
from .core.protocols import Model as Model
from .core.protocols import Statistic as Statistic
from .core.select import select as select
from .core.values import Vector as Vector
from .noise.laws import Gamma as Gamma
from .noise.laws import Laplace as Laplace
from .noise.laws import Law as Law
from .noise.laws import Normal as Normal
from .noise.laws import NormalMixture as NormalMixture
from .noise.laws import StudentT as StudentT
from .noise.laws import Uniform as Uniform

__version__: str
