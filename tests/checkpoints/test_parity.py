"""Against upstream `laya`, on the same stand-ins."""

import random
from importlib.util import find_spec

import laya
import numpy as np
import pytest
import torch

from bench import verify
from checkpoints import torch_int8, torch_linear
from checkpoints.checkpoint import Checkpoint
from checkpoints.manifest import PUBLISHED
from checkpoints.torch_network import TorchNetwork
from padding.batches import make_batch
from padding.ladder import Ladder, fine_buckets
from tests.support import standins
from tests.support.samples import call, probabilities, random_call, rows_of
from tests.support.serving import serving

pytestmark = pytest.mark.filterwarnings("ignore:laya. this checkpoint ships invalid temperatures")

needs_mlx = pytest.mark.skipif(not find_spec("mlx"), reason="MLX is not installed")

ROUNDING = 1.01e-4  # both sides round to four places
AWKWARD = [
    call(""),
    call("[MASK] <mask> [SEP] <eos> Заказ 注文 \x00 e\u0301"),
    call([{"turn": n, "said": "it still leaks"} for n in range(300)]),
    call(
        {"z": 1.0, "a": [None, True, 10**30, "é"]},
        {
            "long": {"type": "noul", "instructions": "Is it so? " * 200},
            "renamed": {
                "type": "noul",
                "instructions": {"ask": "größer?"},
                "criteria": {"TRUE": ["yes"]},
                "labels": {"true": " A ", "false": "B"},
            },
            "listed": {"type": "choice", "instructions": "Which?", "criteria": ["a", 2, 0.5, True]},
            "wordy": {
                "type": "choice",
                "instructions": "Which [MASK] <mask>?",
                "criteria": {"a": "very " * 80, "b": False, "c": 0, "d": "", "e": {}},
            },
        },
    ),
]


def assert_same_as_upstream(folder, bodies, **options):
    upstream = laya.load(str(folder), device="cpu")
    spread = []
    with serving({"english": folder}, warm_up=False, **options) as client:
        for body in bodies:
            ours = client.post("/v1/systemone", json=body).json()
            theirs = upstream.system_one(body["state"], body["questions"])
            expected = probabilities(theirs["answers"])
            assert probabilities(ours["answers"]) == pytest.approx(expected, abs=ROUNDING)
            assert ours["usage"]["input_tokens"] == theirs["usage"]["input_tokens"]
            spread.append(probabilities(ours["answers"])[0])
    assert np.std(spread) > 0.01, "a stand-in that ignores its input proves nothing"


@pytest.mark.parametrize("buckets", [(), fine_buckets(2048), (100,)], ids=["none", "fine", "one"])
@pytest.mark.parametrize("name", PUBLISHED)
def test_probabilities_equal_upstreams(folders, name, buckets):
    rng = random.Random(name)
    bodies = AWKWARD + [random_call(rng) for _ in range(8)]
    assert_same_as_upstream(folders[name], bodies, pad_buckets=buckets)


@pytest.mark.parametrize(
    ("agent", "encoder"),
    [
        ({"head_layers": 0}, {"num_attention_heads": 4, "local_attention": 16}),
        ({"head_layers": 3}, {"attention_bias": True, "mlp_bias": True, "norm_bias": True}),
        ({"temperature": [True, "hot", 9], "max_len": 300}, {"norm_eps": 0.1}),
    ],
)
def test_fine_tunes_of_other_shapes(tmp_path, agent, encoder):
    assert_same_as_upstream(standins.english(tmp_path, agent, encoder), AWKWARD)


@needs_mlx
@pytest.mark.parametrize(
    ("name", "buckets"),
    [("english", fine_buckets(1024)), ("multilingual", ()), ("typed-decisions", (256, 640))],
    ids=PUBLISHED,
)
def test_mlx_equals_upstream(folders, name, buckets):
    rng = random.Random(name)
    bodies = [
        AWKWARD[1],
        AWKWARD[3],
        call("leak " * 200),
        *(random_call(rng, 60) for _ in range(2)),
    ]
    assert_same_as_upstream(folders[name], bodies, pad_buckets=buckets, backend="mlx")


@needs_mlx
@pytest.mark.parametrize("head_layers", [0, 1])
def test_mlx_with_biases_and_in_fp16(tmp_path, head_layers):
    from checkpoints.mlx_network import MlxNetwork

    encoder = {
        "attention_bias": True,
        "mlp_bias": True,
        "norm_bias": True,
        "num_attention_heads": 4,
    }
    checkpoint = Checkpoint.open(standins.english(tmp_path, {"head_layers": head_layers}, encoder))
    batch = make_batch(rows_of(checkpoint, call()))
    expected = TorchNetwork(checkpoint, "cpu", "fp32").logits(batch)
    for precision, tolerance in (("fp32", 5e-5), ("fp16", 0.05)):
        logits = MlxNetwork(checkpoint, "cpu", precision).logits(batch)
        assert (logits.dtype, logits) == (np.float32, pytest.approx(expected, abs=tolerance))


def test_neighbours_and_padding_change_nothing(folders):
    checkpoint = Checkpoint.open(folders["typed-decisions"])
    network, ladder = TorchNetwork(checkpoint, "cpu", "fp32"), Ladder(fine_buckets(8192), 1024, 255)
    rng = random.Random(0)
    rows = [row for _ in range(10) for row in rows_of(checkpoint, random_call(rng, 1200))]
    alone = {row: network.logits(make_batch([row])) for row in rows}
    for _ in range(15):
        chosen = rng.sample(rows, rng.randint(1, 8))
        batch = make_batch(chosen, rng.choice([ladder, None]))
        for row, logits in zip(chosen, batch.split(network.logits(batch)), strict=True):
            assert logits == pytest.approx(alone[row], abs=5e-5)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_both_matrix_libraries_agree(checkpoint):
    batch = make_batch(rows_of(checkpoint, call()))
    plain, onednn = (
        TorchNetwork(checkpoint, "cpu", "fp32", make).logits(batch)
        for make in (torch_linear.plain, torch_linear.onednn)
    )
    assert onednn == pytest.approx(plain, abs=2e-5)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 0.04), ("bf16", 0.2)])
@pytest.mark.parametrize("ladder", [None, Ladder((256,), 512, 255)], ids=["exact", "bucketed"])
def test_half_precisions_stay_close(checkpoint, precision, tolerance, ladder):
    batch = make_batch(rows_of(checkpoint, call()), ladder)
    exact, half = (TorchNetwork(checkpoint, "cpu", p).logits(batch) for p in ("fp32", precision))
    assert 0 < abs(exact - half).max() < tolerance


@pytest.mark.skipif(not torch_int8.is_supported(), reason="this CPU has no fast int8")
def test_int8_keeps_small_channels_beside_a_huge_one_and_ignores_neighbours():
    torch.manual_seed(0)
    weight, bias, x = torch.randn(96, 192), torch.randn(96), torch.randn(40, 192)
    x[:, 7] *= 100
    weight[:, 7] /= 100
    x[0] *= 1000
    multiply = torch_int8.linear(weight.bfloat16(), bias.bfloat16())
    product, exact = multiply(x.bfloat16()).float(), x @ weight.T + bias
    assert ((product - exact).norm(dim=1) / exact.norm(dim=1)).mean() < 0.08
    assert torch.equal(multiply(x[1:].bfloat16()).float(), product[1:])


def test_the_command_that_compares_with_upstream(folders, monkeypatch, capsys):
    sources = [f"--checkpoint={name}={folders[name]}" for name in ("english", "multilingual")]
    monkeypatch.setattr("sys.argv", ["verify", *sources])
    verify.main()
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines if "rows" in line or "on cpu" in line] == ["ok"] * 4
    monkeypatch.setattr(TorchNetwork, "_final_norm", lambda self, x: x)
    assert verify.main() == 1
