"""Writes api.md from the signatures and docstrings. Run `python docs/make_api.py`."""

import inspect
from pathlib import Path

import rkhs_fast as rk

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {
    "[Two tables](compare.md)": "compare Comparison ColumnChange",
    "[Two samples](two-samples.md)": "mmd_test mmd2 mmd gram gram_operator TestResult",
    "[Distances](metrics.md)": "wasserstein dudley total_variation MetricResult UnfinishedError "
    "TimeLimitError",
    "[Independence](independence.md)": "hsic_test hsic",
    "[Kernels](kernels.md)": "resolve_kernel kernels",
    "[Models](models.md)": "SVC SVR KernelRidge KernelRidgeCV load",
    "[PCA and k-means](unsupervised.md)": "KernelPCA KernelKMeans",
    "[Selection and ICA](selection-and-ica.md)": "HSICSelector KernelICA",
    "[Risk and Lipschitz learning](risk.md)": "LipschitzClassifier LipschitzRegressor risk",
    "[Diagnosis, spectra, bounds and plots](theory.md)": "diagnose counterexample "
    "FourierFeatures spectral bounds plot",
    "[Settings](running.md)": "set_config config_context get_config",
}
INTRODUCTION = """# API reference

Every public name, after `import rkhs_fast as rk`. Each heading links to the page that explains
its names, and `help(name)` describes the parameters.
Functions and estimators also have an example.
"""


def _entry(name, value):
    summary = inspect.getdoc(value).split("\n\n")[0].replace("\n", " ")
    if isinstance(value, rk.risk.Loss):
        return f"- `{name}(y, t)`: the {value.name} loss."
    if name.endswith(("Result", "Comparison", "Change", "Error", ".Kernel", ".Stationary")):
        return f"- `{name}`: {summary}"
    parameters = inspect.signature(value).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return f"- `{name}{bare}`: {summary}"


def _entries(name):
    if not inspect.ismodule(value := getattr(rk, name)):
        return [_entry(f"rk.{name}", value)]
    return [_entry(f"rk.{name}.{member}", getattr(value, member)) for member in value.__all__]


def page():
    """
    >>> sorted(" ".join(SECTIONS.values()).split()) == rk.__all__
    True
    >>> page() == PAGE.read_text(encoding="utf-8")
    True
    """
    lines = [INTRODUCTION.rstrip()]
    for heading, names in SECTIONS.items():
        lines += [f"\n## {heading}\n", *(line for name in names.split() for line in _entries(name))]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
