"""Matrix products, by whichever of torch's CPU libraries is faster on this machine."""

import time
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

Linear = Callable[[Tensor], Tensor]  # [tokens, in] -> [tokens, out]
MakeLinear = Callable[[Tensor, Tensor | None], Linear]

TYPICAL_TOKENS = 256
NARROWEST_WORTH_TIMING = 256  # below this, the cost of the call outweighs the product


def plain(weight: Tensor, bias: Tensor | None) -> Linear:
    return lambda x: torch.nn.functional.linear(x, weight, bias)


def onednn(weight: Tensor, bias: Tensor | None) -> Linear:
    """The weight is put into oneDNN's layout once, instead of on every call."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_TOKENS)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def widened(weight: Tensor, bias: Tensor | None) -> Linear:
    """16-bit weights multiplied in fp32, for CPUs that only emulate 16-bit arithmetic."""
    wide_bias = None if bias is None else bias.float()
    return lambda x: torch.nn.functional.linear(x.float(), weight.float(), wide_bias).to(x.dtype)


@cache
def fastest(device: str, dtype: torch.dtype, width: int) -> MakeLinear:
    """Timed, because the winner varies: MKL is slow on AMD, and a Mac has Accelerate."""
    if device != "cpu" or width < NARROWEST_WORTH_TIMING:
        return plain
    makers: list[MakeLinear] = [plain]
    if _onednn_supports(dtype):
        makers.append(onednn)
    if dtype != torch.float32:
        makers.append(widened)
    x = torch.ones(TYPICAL_TOKENS // 2, width, dtype=dtype)
    linears = {make: make(torch.ones(3 * width, width, dtype=dtype), None) for make in makers}
    best = dict.fromkeys(makers, float("inf"))
    for _ in range(5):
        for make, linear in linears.items():
            start = time.perf_counter()
            linear(x)
            best[make] = min(best[make], time.perf_counter() - start)
    # A near tie goes to oneDNN: its layout gains more once the weights outgrow the cache.
    return min(makers, key=lambda make: best[make] / (1.25 if make is onednn else 1))


def _onednn_supports(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32
