"""The model file: a NumPy archive with a JSON header and no pickle. docs/models.md specifies it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np

from rkhs_fast import kernels
from rkhs_fast.kernels.bandwidths import dimension_of, is_data_driven
from rkhs_fast.runtime.archives import NewerError, read_archive, write_archive

FORMAT, VERSION = "rkhs_fast model", 1
_MODELS = {
    "SVC": "svm",
    "SVR": "svm",
    "KernelRidge": "ridge",
    "KernelRidgeCV": "ridge",
    "LipschitzClassifier": "lipschitz",
    "LipschitzRegressor": "lipschitz",
    "FourierFeatures": "fourier",
    "KernelPCA": "pca",
    "KernelKMeans": "kmeans",
    "KernelICA": "ica",
    "HSICSelector": "selection",
}
_OPTIONAL = ("n_features_in_", "feature_names_in_", "table_")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, Any] = {}
    if (name := type(model).__name__) not in _MODELS or type(model) is not _class_of(name):
        raise TypeError(f"only {', '.join(_MODELS)} can be saved, not the subclass {name}")
    parameters = model.get_params(deep=False)
    if "random_state" in parameters and not isinstance(parameters["random_state"], int):
        parameters["random_state"] = None  # a generator's state is no part of a fitted model
    fitted = [*model._stored, *(name for name in _OPTIONAL if hasattr(model, name))]
    header = {
        "format": FORMAT,
        "version": VERSION,
        "model": name,
        "parameters": {key: _encode(value, arrays) for key, value in parameters.items()},
        "fitted": {key: _encode(getattr(model, key), arrays) for key in fitted},
    }
    write_archive(path, header, arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """The estimator in a file of any release so far. No code in the file is run."""
    with read_archive(path, FORMAT, VERSION) as (header, arrays):
        if header["model"] not in _MODELS:
            raise NewerError(f"holds a {header['model']}, which this release lacks")
        return _build(header, arrays)


def _class_of(name: str) -> Any:
    return getattr(import_module(f"rkhs_fast.models.{_MODELS[name]}"), name)


def _build(header: dict[str, Any], arrays: Mapping[str, Any]) -> Any:
    parameters = {key: _decode(value, arrays) for key, value in header["parameters"].items()}
    model = _class_of(header["model"])(**parameters)
    for key in (*model._stored, *(key for key in _OPTIONAL if key in header["fitted"])):
        setattr(model, key, _decode(header["fitted"][key], arrays))
    _require_sound(model)
    return model


def _require_sound(model: Any) -> None:
    model._require_fitted()
    for name in model._shapes():
        values = np.asarray(getattr(model, name))
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise ValueError(f"{name} holds values that are not finite numbers")
    width = model.n_features_in_
    if len(getattr(model, "feature_names_in_", range(width))) != width:
        raise ValueError(f"it does not name {width} columns")
    if (kernel := getattr(model, "kernel_", None)) is not None:
        if is_data_driven(kernel) or dimension_of(kernel, width) != width:
            raise ValueError(f"{kernel} does not fit {width} columns")
    elif model._is_precomputed and not np.isin(getattr(model, "support_", 0), range(width)).all():
        raise ValueError(f"support_ names rows beyond the {width} that it was fitted to")


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """What JSON lacks becomes an object with one key, which names its kind."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        arrays[name := f"array_{len(arrays)}"] = value
        return {"array": name}
    if isinstance(value, list | range):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": _encode([list(item) for item in value.items()], arrays)}
    kind = type(value).__name__
    if type(value) is getattr(kernels, kind, None) and kind != "Radial":
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"kernel": [kind, {key: _encode(item, arrays) for key, item in fields.items()}]}
    raise TypeError(f"a model file holds data and no code, so it cannot hold a {kind}")


def _decode(value: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "kernel":
        name, fields = content
        build = {name: getattr(kernels, name) for name in kernels.__all__}[name]
        return build(**{key: _decode(item, arrays) for key, item in fields.items()})
    builders: dict[str, Any] = {
        "array": arrays.__getitem__,
        "objects": lambda items: np.array(items, object),
        "float": float,
        "tuple": tuple,
        "dict": dict,
    }
    return builders[kind](_decode(content, arrays))
