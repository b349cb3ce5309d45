"""Gaussian MMD² on a GPU, as an expert would write it with each peer: in blocks, over one triangle.

Each function takes (x, y, gamma, side) in the host's memory, and waits for the GPU only once for
each of the three sums.
"""

import functools

from bench.peers.mmd import _from_sums


def _mmd2(prepare, block_sum, x, y, gamma, side):
    import torch

    prepared = {id(z): prepare(torch.from_numpy(z).cuda() * gamma**0.5) for z in (x, y)}

    def total(a, b):
        rows, columns = prepared[id(a)][0].split(side), prepared[id(a if b is None else b)][1]
        sums = [
            block_sum(p, q).double() * (2 if b is None and i != j else 1)
            for i, p in enumerate(rows)
            for j, q in enumerate(columns.split(side))
            if b is not None or i <= j
        ]
        return float(torch.stack(sums).sum())

    return _from_sums(total, x, y)


def keops(x, y, gamma, side):
    from pykeops.torch import LazyTensor

    def block_sum(a, b):
        distances = LazyTensor(a[:, None]).sqdist(LazyTensor(b[None]))
        return (-distances).exp().sum(1).double().sum()

    return _mmd2(lambda z: (z, z), block_sum, x, y, gamma, side)


@functools.cache
def _compiled(by_products):
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False  # it has three digits, and we promise five
    torch._dynamo.config.cache_size_limit = 256  # past the limit, new shapes would run uncompiled

    def products(a, b):
        return (a @ b.T).exp().sum(1).double().sum()

    def differences(a, b):
        return (-((a[:, None] - b[None]) ** 2).sum(2)).exp().sum(1).double().sum()

    return torch.compile(products if by_products else differences, dynamic=False)


def compiled_products(x, y, gamma, side):
    """The norms ride in two more columns, so that one matrix product gives the exponents."""
    import torch

    def factors(z):
        norms, ones = -(z * z).sum(1, keepdim=True), torch.ones_like(z[:, :1])
        return torch.hstack([2 * z, norms, ones]), torch.hstack([z, ones, norms])

    return _mmd2(factors, _compiled(True), x, y, gamma, side)


def compiled_differences(x, y, gamma, side):
    """With few columns this fuses into one kernel, and stores no block."""
    return _mmd2(lambda z: (z, z), _compiled(False), x, y, gamma, side)
