"""Export the models that only the cache's tests use: export.py FOLDER.

Needs `pip install executorch==1.6.0`.
"""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, quantize_
from torchao.quantization.granularity import PerGroup


def equal_but_for_scales() -> nn.Module:
    """Three layers with the same 4-bit weights. A softplus puts the last in another delegate."""
    first, second, third = (nn.Linear(64, 64, bias=False) for _ in range(3))
    second.weight.data, third.weight.data = first.weight.data * 4, first.weight.data * 2
    model = nn.Sequential(first, nn.ReLU(), second, nn.Softplus(), third)
    config = Int8DynamicActivationIntxWeightConfig(
        weight_dtype=torch.int4, weight_granularity=PerGroup(32)
    )
    quantize_(model, config)
    return model


def equal_but_for_shape() -> nn.Module:
    first, second = nn.Linear(64, 32, bias=False), nn.Linear(32, 64, bias=False)
    second.weight.data = first.weight.data.reshape(64, 32).clone()
    return nn.Sequential(first, nn.ReLU(), second)


def export(path: Path, **methods: nn.Module) -> None:
    inputs = (torch.ones(1, 64),)
    programs = {name: torch.export.export(model.eval(), inputs) for name, model in methods.items()}
    lowered = to_edge_transform_and_lower(programs, partitioner=[XnnpackPartitioner()])
    with path.open("wb") as file:
        lowered.to_executorch().write_to_file(file)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    export(folder / "scales.pte", forward=equal_but_for_scales())
    export(folder / "shapes.pte", forward=equal_but_for_shape())
    export(folder / "methods.pte", first=nn.Linear(64, 8), second=nn.Linear(64, 4))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
