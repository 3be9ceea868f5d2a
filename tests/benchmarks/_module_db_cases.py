"""PyTorch's module samples as a case file."""

import gradgate
from _pytorch_samples import module_calls

for name, module, args, kwargs in module_calls():
    gradgate.case(name=name)(lambda make, call=(module, args, kwargs): gradgate.Call(*call))
