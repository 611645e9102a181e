"""Lets each question's head draw on the others', and on its own neighbouring options.

A design task is seldom trivial, and a level is likelier when the levels beside it score high.
The correction is linear, so it is folded into the heads and costs nothing when answering.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy

from sidecar.core.embedder import Floats

CASES_PER_OPTION = 100  # with fewer, the correction would fit noise
PENALTY = 5.0
STEPS = 200


def correction(
    unseen: Floats, labels: NDArray[np.int64], sizes: Sequence[int]
) -> tuple[Floats, Floats]:
    """A matrix and a bias for the logits of all options, fitted on logits of left-out cases."""
    options = sum(sizes)
    matrix, bias = np.eye(options, dtype=np.float32), np.zeros(options, np.float32)
    complete = (labels >= 0).all(1)
    if complete.sum() < CASES_PER_OPTION * options:
        return matrix, bias
    starts = np.cumsum([0, *sizes])
    for start, size, column in zip(starts, sizes, labels[complete].T, strict=False):
        if size > 2:  # a yes or no, such as "is it private?", must not lean on the topic
            own = slice(start, start + size)
            change, bias[own] = _fit(unseen[complete], own, column)
            matrix[:, own] += change
    return matrix, bias


def _fit(unseen: Floats, own: slice, labels: NDArray[np.int64]) -> tuple[Floats, Floats]:
    logits, right = torch.from_numpy(unseen), torch.from_numpy(labels)
    change = torch.zeros(logits.shape[1], own.stop - own.start, requires_grad=True)
    bias = torch.zeros(change.shape[1], requires_grad=True)
    optimizer = torch.optim.LBFGS([change, bias], max_iter=STEPS, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        corrected = logits[:, own] + logits @ change + bias
        size = change.square().sum() + bias.square().sum()
        total = cross_entropy(corrected, right) + PENALTY * size / len(right)
        torch.autograd.backward(total)
        return total

    optimizer.step(loss)
    return change.detach().numpy(), bias.detach().numpy()
