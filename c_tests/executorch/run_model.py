"""An ordinary ExecuTorch program in Python: run_model.py MODEL.pte [WEIGHTS.ptd]."""

import sys

import torch
from executorch.runtime import Runtime


def main(model: str, weights: str | None = None) -> None:
    method = Runtime.get().load_program(model, data_path=weights).load_method("forward")
    meta = method.metadata
    inputs = [torch.ones(meta.input_tensor_meta(i).sizes()) for i in range(meta.num_inputs())]
    print("forward[0]:", *method.execute(inputs)[0].flatten().tolist())


if __name__ == "__main__":
    main(*sys.argv[1:])
