"""Matrix products in 8 bits, for x86 CPUs that have instructions for them.

A few of ModernBERT's channels are thousands of times larger than the rest, and would leave those
no bits. So weights and inputs are first turned by the same Hadamard matrix, which spreads each
channel over a block and leaves the product as it was. Each token has a scale of its own, so that
its neighbours in a batch cannot change its answer.
"""

import math
from functools import cache

import torch
from torch import Tensor

from checkpoints.torch_linear import TYPICAL_TOKENS, Linear, onednn

BLOCK = 64
LARGEST = 127
ZERO_POINT = 128  # oneDNN's fast kernels take unsigned inputs
# The operator's bias, output scale and zero point, output type, and activation.
PLAIN_BF16_OUTPUT: tuple[object, ...] = None, 1.0, 0, torch.bfloat16, "none", [], ""


def is_supported() -> bool:
    """Elsewhere oneDNN's products saturate, or run hundreds of times slower."""
    found = torch.cpu.get_capabilities()
    return all(found.get(feature) for feature in ("avx512_vnni", "avx512_bf16"))


def linear(weight: Tensor, bias: Tensor | None) -> Linear:
    outputs, inputs = weight.shape
    block = math.gcd(inputs, BLOCK)
    turn = _turn(block)
    levels, weight_scales = _quantize(turn(weight.view(-1, block)).view_as(weight))
    packed = torch.ops.onednn.qlinear_prepack(levels, [TYPICAL_TOKENS, inputs])
    # Each turn makes its result sqrt(block) times too large.
    stored = packed, weight_scales.flatten() / block, torch.zeros(outputs, dtype=torch.int64)

    def multiply(x: Tensor) -> Tensor:
        levels, scales = _quantize(turn(x.reshape(-1, block)).view_as(x))
        unsigned = levels.view(torch.uint8).bitwise_xor_(ZERO_POINT)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, ZERO_POINT, *stored, *PLAIN_BF16_OUTPUT
        )
        product.mul_(scales.bfloat16())
        return product if bias is None else product.add_(bias)

    return multiply


def _quantize(x: Tensor) -> tuple[Tensor, Tensor]:
    """bf16 [rows, columns] -> int8 of that shape, and each row's scale [rows, 1]."""
    # Positive floats sort as their bits do, and the maximum of integers is three times as fast.
    largest = x.abs().view(torch.int16).amax(1, keepdim=True).view(torch.bfloat16)
    # Rounded to bf16, in which it is applied; a level then stays under LARGEST + 0.5.
    scales = largest.div_(LARGEST).clamp_min_(1e-20).float()
    return x.float().mul_(scales.reciprocal()).round_().to(torch.int8), scales


@cache
def _turn(size: int) -> Linear:
    """Multiplies by a Hadamard matrix, whose entries of 1 and -1 are exact in bf16."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return onednn(matrix.bfloat16(), None)
