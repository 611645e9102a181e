"""What MPS needs of the network, shown without a Mac by recording every operation."""

import random
from pathlib import Path

import pytest
import torch
import torchgen
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from checkpoints.checkpoint import Checkpoint
from checkpoints.torch_network import TorchNetwork
from padding.batches import make_batch
from sidecar.engine.hardware import Hardware
from sidecar.engine.plan import default_plan
from sidecar.engine.runner import Runner
from tests.support import standins
from tests.support.samples import call, random_call, rows_of

WAITS_FOR_THE_DEVICE = {"item", "_local_scalar_dense", "nonzero", "masked_select", "is_nonzero"}
RUNS_A_GRAPH = {"index_select", "addcmul", "addcmul_", "where", "masked_fill", "sum", "gather"}


class Recorder(TorchDispatchMode):
    """Products and attention return zeros of the right shape: fp16 on a CPU is slow."""

    def __init__(self):
        super().__init__()
        self.signatures, self.calls = set(), []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op is torch.ops.aten.linear.default:
            result = args[0].new_zeros(len(args[0]), len(args[1]))
        elif op is torch.ops.aten.scaled_dot_product_attention.default:
            result = torch.zeros_like(args[0])
        else:
            result = op(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]
        # Some operations, such as `to` and `reshape`, are views whenever they can be.
        first = args[0] if args else None
        is_view = op.is_view and (
            not isinstance(result, torch.Tensor)
            or result.untyped_storage().data_ptr() == first.untyped_storage().data_ptr()
        )
        if not is_view:
            self.calls.append((op.overloadpacket.__name__, {x.dtype for x in tensors}))
        self.signatures.add((op, tuple((tuple(x.shape), x.dtype, x.stride()) for x in tensors)))
        return result


class GpuPlanOnCpu(Hardware):
    def load(self, checkpoint, plan, pause):
        return TorchNetwork(checkpoint, "cpu", plan.precision)


@pytest.fixture(scope="module")
def recordings(folders):
    checkpoint = Checkpoint.open(folders["typed-decisions"])
    runner = Runner(checkpoint, default_plan("torch", "mps"), GpuPlanOnCpu())
    with Recorder() as warm_up:
        runner.warm_up()
    rng = random.Random(0)
    with Recorder() as traffic:
        for _ in range(500):
            runner.run(rows_of(checkpoint, random_call(rng, 1200)))
    return warm_up.signatures, traffic.signatures


def test_500_random_requests_add_no_signature_after_warm_up(recordings):
    warm_up, traffic = recordings
    assert len(traffic) > 1000
    assert traffic - warm_up == set()


def test_there_is_no_float64(recordings):
    dtypes = {dtype for _, tensors in set.union(*recordings) for _, dtype, _ in tensors}
    assert dtypes == {torch.float16, torch.float32, torch.int32, torch.int64}


@pytest.mark.parametrize("words", [1, 60, 450])
def test_a_pass_of_28_layers_makes_few_operations_and_hardly_a_graph_run(tmp_path, words):
    layers = ["sliding_attention" if n % 3 else "full_attention" for n in range(28)]
    deep = {"num_hidden_layers": 28, "layer_types": layers}
    checkpoint = Checkpoint.open(standins.english(tmp_path, encoder=deep))
    runner = Runner(checkpoint, default_plan("torch", "mps"), GpuPlanOnCpu())
    with Recorder() as recorder:
        runner.run(rows_of(checkpoint, call("leak " * words)))
    graphs = [
        name for name, dtypes in recorder.calls if name in RUNS_A_GRAPH or torch.bool in dtypes
    ]
    print(len(recorder.calls), "operations,", len(graphs), "graph runs")
    assert 400 < len(recorder.calls) <= 550
    assert len(graphs) <= 10


def test_the_forward_pass_never_reads_a_value_on_the_host(checkpoint):
    # Meta tensors have no values, so any read of one raises.
    network = TorchNetwork(checkpoint, "meta", "fp16")
    batch = make_batch(rows_of(checkpoint, call("leak " * 300)))
    inputs = network.upload(batch)
    with torch.inference_mode(), Recorder() as recorder:
        assert network.forward(inputs).shape == (batch.shape.markers,)
    assert not {op.overloadpacket.__name__ for op, _ in recorder.signatures} & WAITS_FOR_THE_DEVICE


def test_every_operation_has_an_mps_or_composite_kernel(recordings):
    listing = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(listing.read_text(), yaml.CSafeLoader)
    functions = {entry["func"].partition("(")[0]: entry for entry in entries}

    def runs_on_mps(name):
        entry = functions[name]
        keys = ",".join(entry.get("dispatch", ()))
        if (
            "MPS" in keys.replace("SparseMPS", "").replace("SparseCsrMPS", "")
            or "Composite" in keys
        ):
            return True
        delegate = entry.get("structured_delegate")
        return runs_on_mps(delegate) if delegate else not keys  # no table: an implicit composite

    names = {op.name().removeprefix("aten::") for op, _ in set.union(*recordings)}
    assert {"linear", "scaled_dot_product_attention"} <= names
    assert not runs_on_mps("mkldnn_linear")
    assert [name for name in names if not runs_on_mps(name)] == []
