"""Stand-in checkpoints in Laya's format, saved by upstream's own model class.

Their heads are random: they prove parity and speed, and nothing about the quality of answers.
"""

import json
import shutil
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, trainers

ENGLISH_TOKENS = {f"{role}_token": f"[{role.upper()}]" for role in ("cls", "sep", "pad", "mask")}
ENGLISH_AGENT = {
    "head_layers": 2,
    "max_len": 512,
    "head_max_len": 192,
    "act_costs": {"escalate": 0.5},
    "temperature": [1.6, 1.25, 2.0],
    "temperature_by_options": {"choice:2": 1.9, "choice:6-10": 1.0, "choice:11+": 0.1},
}
LONG_AGENT = {"max_len": 1024, "head_max_len": 256}
TINY_ENCODER = {
    "model_type": "modernbert",
    "vocab_size": 50368,
    "pad_token_id": 50283,
    "hidden_size": 128,
    "intermediate_size": 96,
    "num_attention_heads": 2,
    "num_hidden_layers": 4,
    "local_attention": 128,
}
SAMPLE_TEXT = [
    "choice score noul question: level false true yes no the statement does not hold holds",
    "Is the writer asking for help? Which desk should take this request about the order?",
    "Die Bestellung ist nicht angekommen. El pedido no ha llegado.",
    "Заказ не пришёл. 注文が届きません",
]


def english(folder, agent=None, encoder=None, seed=0):
    """The published English checkpoint in small: its tokenizer, transformers 5 spelling."""
    config = TINY_ENCODER | _spelling_5(4, 10000.0) | (encoder or {})
    _copy_modernbert_tokenizer(folder)
    return _save(folder, ENGLISH_AGENT | (agent or {}), config, seed)


def typed_decisions(folder):
    """A longer window, and transformers 4 spelling with thetas that are not the defaults."""
    config = TINY_ENCODER | {
        "global_attn_every_n_layers": 2,
        "global_rope_theta": 80000.0,
        "local_rope_theta": 5000.0,
    }
    _copy_modernbert_tokenizer(folder)
    return _save(folder, ENGLISH_AGENT | LONG_AGENT, config, seed=1)


def multilingual(folder):
    """mmBERT's traps: a Metaspace tokenizer, one theta, and a wrong cls_token_id."""
    specials = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="always")
    fallback = [f"<0x{byte:02X}>" for byte in range(256)]
    trainer = trainers.BpeTrainer(special_tokens=specials + fallback, show_progress=False)
    tokenizer.train_from_iterator(SAMPLE_TEXT, trainer)
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True)])
    tokenizer.enable_padding(length=9)  # as saved after training; a reader must turn these off
    tokenizer.enable_truncation(8)
    (folder / "tokenizer").mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer/tokenizer.json"))
    mask = {"content": "<mask>", "lstrip": True, "special": True, "__type": "AddedToken"}
    _write_tokenizer_config(
        folder,
        {"cls_token": "<bos>", "sep_token": "<eos>", "pad_token": "<pad>", "mask_token": mask},
    )
    config = (
        TINY_ENCODER
        | _spelling_5(4, 160000)
        | {"vocab_size": 1024, "hidden_size": 192, "num_attention_heads": 3}
        | {"pad_token_id": 0, "cls_token_id": 1, "sep_token_id": 1}
        | {"bos_token_id": 2, "eos_token_id": 1}
    )
    plain = {"temperature": [1.0, 1.0, 1.0], "temperature_by_options": {}}
    return _save(folder, ENGLISH_AGENT | LONG_AGENT | plain, config, seed=2)


def full_size(folder):
    """Pretrained ModernBERT-large, for realistic activations, under a random head."""
    from laya.common import DecisionModel
    from transformers import AutoModel

    torch.manual_seed(0)
    encoder = AutoModel.from_pretrained("answerdotai/ModernBERT-large")
    model = DecisionModel(encoder)
    model.scorer[3].weight.data *= 10  # logits as far apart as the published ones
    _copy_modernbert_tokenizer(folder)
    return _write(folder, ENGLISH_AGENT, encoder.config.to_dict(), model)


def _spelling_5(layers, local_theta):
    return {
        "layer_types": ["sliding_attention" if n % 3 else "full_attention" for n in range(layers)],
        "rope_parameters": {
            "full_attention": {"rope_type": "default", "rope_theta": 160000.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": local_theta},
        },
    }


def _copy_modernbert_tokenizer(folder):
    (folder / "tokenizer").mkdir(parents=True, exist_ok=True)
    source = hf_hub_download("answerdotai/ModernBERT-large", "tokenizer.json")
    shutil.copyfile(source, folder / "tokenizer/tokenizer.json")
    _write_tokenizer_config(folder, ENGLISH_TOKENS)


def _write_tokenizer_config(folder, tokens):
    config = tokens | {"tokenizer_class": "PreTrainedTokenizerFast"}
    (folder / "tokenizer/tokenizer_config.json").write_text(json.dumps(config))


def _save(folder, agent, encoder, seed):
    from laya.common import DecisionModel
    from transformers import AutoModel, ModernBertConfig

    torch.manual_seed(seed)
    config = ModernBertConfig.from_dict(dict(encoder))
    model = DecisionModel(AutoModel.from_config(config), agent["head_layers"])
    # Far larger than at initialisation, so that a wrong mask or position shows in the answers.
    for name, parameter in model.named_parameters():
        if parameter.dim() == 2:
            parameter.data.normal_(0, (2.0 if "qkv" in name else 1.2) / parameter.shape[1] ** 0.5)
        else:
            parameter.data.normal_(float(name.endswith("weight")), 0.1)
    return _write(folder, agent, encoder, model)


def _write(folder: Path, agent, encoder, model):
    (folder / "encoder").mkdir(exist_ok=True)
    (folder / "encoder/config.json").write_text(json.dumps(encoder))
    (folder / "rl_agent_config.json").write_text(json.dumps(agent | {"encoder": "stand-in"}))
    tensors = {name: tensor.half().contiguous() for name, tensor in model.state_dict().items()}
    save_file(tensors | {"temperature": torch.ones(3)}, folder / "model.safetensors")
    return folder
