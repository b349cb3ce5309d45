"""Compare distributions with kernels, on samples too large for a Gram matrix.

Names are imported on first use, so that `import rkhs_fast` and the command's help stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rkhs_fast import old_names

if TYPE_CHECKING:
    from rkhs_fast import kernels as kernels
    from rkhs_fast import plot as plot
    from rkhs_fast.distances.bandwidth import resolve_kernel as resolve_kernel
    from rkhs_fast.distances.hsic import hsic as hsic
    from rkhs_fast.distances.lipschitz import dudley as dudley
    from rkhs_fast.distances.lipschitz import wasserstein as wasserstein
    from rkhs_fast.distances.matrices import gram as gram
    from rkhs_fast.distances.matrices import gram_operator as gram_operator
    from rkhs_fast.distances.mmd import mmd as mmd
    from rkhs_fast.distances.mmd import mmd2 as mmd2
    from rkhs_fast.distances.result import MetricResult as MetricResult
    from rkhs_fast.distances.variation import total_variation as total_variation
    from rkhs_fast.inference.independence import hsic_test as hsic_test
    from rkhs_fast.inference.result import TestResult as TestResult
    from rkhs_fast.inference.two_sample import mmd_test as mmd_test
    from rkhs_fast.kernels.diagnosis import diagnose as diagnose
    from rkhs_fast.models.fourier import FourierFeatures as FourierFeatures
    from rkhs_fast.models.ica import KernelICA as KernelICA
    from rkhs_fast.models.kmeans import KernelKMeans as KernelKMeans
    from rkhs_fast.models.lipschitz import LipschitzClassifier as LipschitzClassifier
    from rkhs_fast.models.lipschitz import LipschitzRegressor as LipschitzRegressor
    from rkhs_fast.models.pca import KernelPCA as KernelPCA
    from rkhs_fast.models.ridge import KernelRidge as KernelRidge
    from rkhs_fast.models.ridge import KernelRidgeCV as KernelRidgeCV
    from rkhs_fast.models.selection import HSICSelector as HSICSelector
    from rkhs_fast.models.svm import SVC as SVC
    from rkhs_fast.models.svm import SVR as SVR
    from rkhs_fast.runtime.config import config_context as config_context
    from rkhs_fast.runtime.config import get_config as get_config
    from rkhs_fast.runtime.config import set_config as set_config
    from rkhs_fast.solvers.errors import TimeLimitError as TimeLimitError
    from rkhs_fast.solvers.errors import UnfinishedError as UnfinishedError
    from rkhs_fast.tables.comparing import ColumnChange as ColumnChange
    from rkhs_fast.tables.comparing import Comparison as Comparison
    from rkhs_fast.tables.comparing import compare as compare
    from rkhs_fast.tables.modelling.loaded import load as load
    from rkhs_fast.theory import bounds as bounds
    from rkhs_fast.theory import risk as risk
    from rkhs_fast.theory import spectral as spectral
    from rkhs_fast.theory.counterexamples import counterexample as counterexample

__version__ = "0.1.0"

old_names.register()

_SUBMODULES = {
    "bounds": "theory.bounds",
    "kernels": "kernels",
    "plot": "plot",
    "risk": "theory.risk",
    "spectral": "theory.spectral",
}
_EXPORTS = {
    "runtime.config": ("config_context", "get_config", "set_config"),
    "distances.bandwidth": ("resolve_kernel",),
    "distances.hsic": ("hsic",),
    "distances.lipschitz": ("dudley", "wasserstein"),
    "distances.matrices": ("gram", "gram_operator"),
    "distances.mmd": ("mmd", "mmd2"),
    "distances.result": ("MetricResult",),
    "distances.variation": ("total_variation",),
    "inference.independence": ("hsic_test",),
    "inference.result": ("TestResult",),
    "inference.two_sample": ("mmd_test",),
    "kernels.diagnosis": ("diagnose",),
    "models.fourier": ("FourierFeatures",),
    "models.ica": ("KernelICA",),
    "models.kmeans": ("KernelKMeans",),
    "models.lipschitz": ("LipschitzClassifier", "LipschitzRegressor"),
    "models.pca": ("KernelPCA",),
    "models.ridge": ("KernelRidge", "KernelRidgeCV"),
    "models.selection": ("HSICSelector",),
    "models.svm": ("SVC", "SVR"),
    "solvers.errors": ("TimeLimitError", "UnfinishedError"),
    "tables.modelling.loaded": ("load",),
    "tables.comparing": ("ColumnChange", "Comparison", "compare"),
    "theory.counterexamples": ("counterexample",),
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted([*_SUBMODULES, *_HOMES])

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from rkhs_fast.runtime.loading import importing

        with importing():
            module = import_module(f"{__name__}.{_SUBMODULES.get(name) or _HOMES[name]}")
        globals()[name] = module if name in _SUBMODULES else getattr(module, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
