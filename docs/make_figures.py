"""Draws the figures of choosing-a-kernel.md. Run `python docs/make_figures.py`."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import rkhs_fast as rk
from rkhs_fast.kernels import BSpline, Constant, Gaussian, Laplacian, Linear, Sinc


def one_frequency(figure):
    """Q is normal, and P is Q times 1 + ½ sin ωx. Weights on a grid stand for both."""
    kernels = {"Gaussian": Gaussian(0.5), "B-spline": BSpline(1.0, order=1), "sinc": Sinc(0.25)}
    grid, frequencies = np.linspace(-24, 24, 2401), np.linspace(0.1, 14, 280)
    q = np.exp(-(grid**2) / 18) / np.sqrt(18 * np.pi)

    def pair(frequency):
        return {"x_weights": q * (1 + np.sin(frequency * grid) / 2), "y_weights": q}

    shown = pair(2 * np.pi)
    left, middle, right = figure.subplots(1, 3)
    left.plot(grid, shown["x_weights"], color="black", linewidth=1, label="P")
    left.plot(grid, q, color="0.6", label="Q")
    left.set(title="Densities, at ω = 2π", xlabel="x", xlim=(-8, 8))
    gap = rk.spectral.characteristic_gap(grid, grid, frequencies, **shown)
    middle.fill_between(frequencies, gap, color="0.8", label="|φP − φQ|")
    middle.set(title="Spectra, and the difference", xlabel="frequency", yscale="log")
    middle.set_ylim(1e-5, 0.5)
    for name, kernel in kernels.items():
        middle.plot(frequencies, rk.spectral.density(kernel, frequencies) + 1e-30, label=name)
        values = [rk.mmd(grid, grid, kernel=kernel, **pair(w)).value ** 2 for w in frequencies]
        right.plot(frequencies, np.maximum(values, 1e-30), label=name)
    right.set(title="MMD² as ω moves", xlabel="ω", yscale="log", ylim=(1e-12, 0.1))
    left.legend()
    middle.legend(loc="upper right")
    right.legend()


def estimation_error(figure):
    """Both samples are uniform on the unit cube, so any distance between them is error."""
    metrics = {
        "MMD": lambda x, y: rk.mmd(x, y, kernel=Gaussian(0.3 * x.shape[1] ** 0.5)),
        "Wasserstein": rk.wasserstein,
        "Dudley": rk.dudley,
    }
    rng, sizes, depths = np.random.default_rng(0), 2 ** np.arange(5, 11), (1, 2, 5, 10)

    def error(name, size, depth):
        runs = 200 if name == "MMD" or depth == 1 else max(1024 // size, 4)
        return np.mean([metrics[name](*rng.random((2, size, depth))).value for _ in range(runs)])

    *panels, last = figure.subplots(1, 4, sharey=True)
    for name, ax, style in zip(metrics, panels, ("o-", "s--", "^:"), strict=True):
        errors = [[error(name, size, depth) for size in sizes] for depth in depths]
        for depth, values in zip(depths, errors, strict=True):
            slope = np.polyfit(np.log(sizes), np.log(values), 1)[0]
            theory = -1 / (2 if name == "MMD" else max(depth, 2))
            ax.loglog(sizes, values, ".-", label=f"d = {depth}: {slope:.2f} ({theory:.2f})")
        ax.set(title=name, xlabel="rows in each sample", ylim=(0.001, 1))
        ax.legend(title="slope: fitted (theory)", loc="lower left", title_fontsize="small")
        last.plot(depths, np.array(errors)[:, -1], style, color="black", label=name)
    panels[0].set_ylabel("mean error")
    last.set(title=f"At {sizes[-1]} rows", xlabel="columns, d", xticks=depths)
    last.legend(loc="lower right")


def risk(figure):
    """The label is 1 with chance (1 + 0.8 sin 2x) / 2."""
    models = {
        "Laplacian, alpha = √n / 2": lambda n: rk.KernelRidge(n**0.5 / 2, kernel=Laplacian(1.0)),
        "Laplacian, alpha = 0": lambda n: rk.KernelRidge(0, kernel=Laplacian(1.0)),
        "linear": lambda n: rk.KernelRidge(kernel=Linear() + Constant()),
        "Lipschitz norm": lambda n: rk.LipschitzClassifier(),
        "sup norm": lambda n: rk.LipschitzClassifier(norm="sup"),
    }
    grid, sizes = np.linspace(-np.pi / 2, np.pi, 20001), 2 ** np.arange(4, 12)
    joint = rk.risk.Joint.on_grid(lambda x, y: 1 + 0.8 * y * np.sin(2 * x), grid, y=[-1, 1])
    rng = np.random.default_rng(0)
    left, right = figure.subplots(1, 2)
    x, y = joint.sample(150, rng)
    left.plot(x, y, "|", color="black")
    left.plot(grid, 0.8 * np.sin(2 * grid), "k--")
    for at, (name, model) in enumerate(models.items()):
        if at < 3:
            width = 0.6 if at == 1 else 2
            left.plot(grid, model(150).fit(x, y).predict(grid[:, None]), linewidth=width)
        risks = [
            [joint.risk(model(n).fit(*joint.sample(n, rng)), "zero_one") for _ in range(runs)]
            for n, runs in zip(sizes, np.maximum(2048 // sizes, 4), strict=True)
        ]
        right.semilogx(sizes, list(map(np.mean, risks)), ".-", label=name)
    right.axhline(joint.bayes_risk("zero_one"), color="black", linestyle="--", label="Bayes risk")
    left.set(title="Three ridge fits to 150 rows (dashed: the mean label)", xlabel="x")
    right.set(title="Share of new labels predicted wrongly", xlabel="training rows, n")
    right.legend(loc="upper left", bbox_to_anchor=(1, 1))


def main():
    matplotlib.rcParams.update({"legend.fontsize": "small", "axes.titlesize": "medium"})
    for draw in one_frequency, estimation_error, risk:
        figure = Figure(figsize=(11, 3.6), layout="constrained")
        draw(figure)
        path = Path(__file__).parent / "figures" / f"{draw.__name__.replace('_', '-')}.png"
        figure.savefig(path, dpi=100)
        with Image.open(path) as picture:  # a palette makes the file a third of the size
            small = picture.convert("RGB").quantize(128)
        small.save(path, optimize=True)


if __name__ == "__main__":
    main()
