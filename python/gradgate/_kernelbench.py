"""Files in KernelBench's form: `Model`, `get_inputs`, `get_init_inputs`, and perhaps `ModelNew`."""

from types import ModuleType
from typing import Any

import torch

from ._case import Call, Declaration
from ._make import Make


def declarations(module: ModuleType) -> list[Declaration]:
    if not (hasattr(module, "Model") and hasattr(module, "get_inputs")):
        return []
    rewritten = hasattr(module, "ModelNew")

    def built(model: Any) -> Any:
        # Both models start from the same random numbers, as KernelBench's do.
        torch.manual_seed(torch.initial_seed())
        return model(*getattr(module, "get_init_inputs", list)())

    def build(make: Make) -> Call:
        args = [
            make.tensor(value)
            if isinstance(value, torch.Tensor) and value.is_floating_point()
            else value
            for value in module.get_inputs()
        ]
        if not rewritten:
            return Call(built(module.Model), args)
        return Call(built(module.ModelNew), args, reference=built(module.Model))

    return [Declaration(build, "ModelNew" if rewritten else "Model", module.__name__)]
