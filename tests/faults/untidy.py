"""Correct subjects, each of which leaves a process-wide setting changed."""

import os
import warnings

import torch
from gradgate import Call, case

CHANGES = {
    "autocast": lambda: torch.autocast("cpu").__enter__(),
    "default_dtype": lambda: torch.set_default_dtype(torch.bfloat16),
    "default_device": lambda: torch.set_default_device("meta"),
    "matmul_precision": lambda: torch.set_float32_matmul_precision("medium"),
    "folder": lambda: os.chdir("/"),
    "environment": lambda: os.environ.update(UNTIDY="1"),
    "warnings": lambda: warnings.simplefilter("error"),
    "deterministic": lambda: torch.use_deterministic_algorithms(True),
    "anomaly": lambda: torch.set_anomaly_enabled(True),
    "denormals": lambda: torch.set_flush_denormal(True),
    "onednn": lambda: setattr(torch.backends.mkldnn, "enabled", False),
    "hook": lambda: torch.nn.modules.module.register_module_forward_hook(lambda m, x, y: y[:1]),
    "saved_tensors": lambda: torch.autograd.graph.saved_tensors_hooks(
        torch.zeros_like, lambda x: x
    ).__enter__(),
}

for name, change in CHANGES.items():

    @case(name=f"untidy.{name}", checks="forward")
    def untidy(make, change=change):
        x = make(3)
        change()
        return Call(torch.neg, (x,))
