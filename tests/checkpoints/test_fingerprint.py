import json

from checkpoints.checkpoint import Checkpoint
from checkpoints.spec import read_spec


def test_the_fingerprint_in_stored_tunings_never_changes(tmp_path):
    encoder = {
        "model_type": "modernbert",
        "vocab_size": 100,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_attention_heads": 2,
        "num_hidden_layers": 3,
    }
    (tmp_path / "encoder").mkdir()
    (tmp_path / "encoder/config.json").write_text(json.dumps(encoder))
    (tmp_path / "rl_agent_config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(b"weights")
    assert Checkpoint(tmp_path, read_spec(tmp_path), None).fingerprint() == "e801071f4af8a7a1"
