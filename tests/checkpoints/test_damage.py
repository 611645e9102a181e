import json
import shutil

import pytest
from safetensors.numpy import load_file, save_file

from checkpoints.checkpoint import Checkpoint
from checkpoints.errors import CheckpointError
from checkpoints.manifest import AGENT_CONFIG, ENCODER_CONFIG, FILES, TOKENIZER_CONFIG
from checkpoints.sources import locate


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders["multilingual"], tmp_path / "copy")


def load(folder):
    return Checkpoint.open(locate("multilingual", str(folder), offline=True))


@pytest.mark.parametrize("name", FILES)
def test_a_cut_or_missing_file_is_named(folder, name):
    content = (folder / name).read_bytes()
    for damaged in (content[: len(content) // 2], b"", b"[]"):
        (folder / name).write_bytes(damaged)
        with pytest.raises(CheckpointError, match=rf"{name} .*again"):
            load(folder)
    (folder / name).unlink()
    with pytest.raises(CheckpointError, match=f"lacks {name}"):
        load(folder)


@pytest.mark.parametrize(
    ("name", "change", "mention"),
    [
        (AGENT_CONFIG, {"option_layout": "parallel"}, "option_layout"),
        (AGENT_CONFIG, {"head_layers": 1}, "has no place"),
        (AGENT_CONFIG, {"head_layers": 3}, "is missing"),
        (AGENT_CONFIG, {"max_len": "long"}, "max_len"),
        (AGENT_CONFIG, {"temperature": [1]}, "temperature"),
        (ENCODER_CONFIG, {"model_type": "bert"}, "model_type"),
        (ENCODER_CONFIG, {"intermediate_size": 64}, "does not match its config"),
        (ENCODER_CONFIG, {"num_attention_heads": 5}, "heads"),
        (ENCODER_CONFIG, {"layer_types": ["linear"]}, "layer_types"),
        (ENCODER_CONFIG, {"rope_parameters": {"rope_type": "yarn"}}, "rope_type"),
        (TOKENIZER_CONFIG, {"mask_token": "[MASK]"}, "is not in"),
    ],
)
def test_a_config_that_cannot_be_honoured_is_refused(folder, name, change, mention):
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | change))
    with pytest.raises(CheckpointError, match=mention):
        load(folder)


def test_pickled_weights_are_never_read(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(CheckpointError, match="Convert its weights to safetensors"):
        load(folder)


def test_a_conversion_for_laya_mlx_is_named_as_one(folder):
    tensors = load_file(folder / "model.safetensors")
    renamed = {
        name.replace("in_proj_", "in_proj.").replace("scorer.", "scorer.layers."): tensor.copy()
        for name, tensor in tensors.items()
    }
    save_file(renamed, folder / "model.safetensors")
    with pytest.raises(CheckpointError, match="converted for laya-mlx"):
        load(folder)


def test_files_saved_by_a_windows_editor(folder):
    clean = load(folder).spec
    for path in folder.rglob("*.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert load(folder).spec == clean
