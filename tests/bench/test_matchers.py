from dataclasses import replace

import numpy as np
import torch
from safetensors.torch import save_file

from bench.training.adapter import Adaptable
from bench.training.lessons import field_lessons, new_field_head
from checkpoints.encoder import Encoder
from checkpoints.manifest import ENCODER
from checkpoints.sources import locate_encoder
from checkpoints.torch_encoder import TorchEmbedder
from padding.batches import make_batch
from sidecar.core.embedder import unit
from sidecar.filter.matcher import pooled


def test_training_lowers_the_loss_and_serving_gives_the_trained_vectors(tmp_path):
    torch.manual_seed(0)
    model, lesson = Encoder.open(locate_encoder(ENCODER, None, False)), next(field_lessons())
    network = Adaptable(model, "fp32", 10, lesson.texts)
    head = new_field_head(len(network.mean), lesson.facts.shape[2])
    optimizer, losses = torch.optim.Adam([*network.adapter.values(), *head.values()], 3e-3), []
    untrained = network.vectors(lesson.texts[:4]).detach().numpy()
    for _ in range(3):
        optimizer.zero_grad()
        (loss := lesson.loss(network.vectors(lesson.texts), head)).backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]

    save_file(network.adapter, path := tmp_path / "adapter.safetensors")
    batch = make_batch([text.row for text in model.texts(lesson.texts[:4])])
    features = TorchEmbedder(replace(model, adapter=path), "cpu", "fp32").logits(batch)
    served = unit((pooled(features) - network.mean.numpy()) / network.spread.numpy())
    trained = network.vectors(lesson.texts[:4]).detach().numpy()
    assert np.abs(served - trained).max() < 1e-4 < 0.01 < np.abs(served - untrained).max()
