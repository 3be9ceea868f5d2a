"""torchdiffeq's solvers, and entmax's sparse softmaxes."""

import entmax
import torchdiffeq
from gradgate import Call, case
from torch import nn


class Field(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 6), nn.Tanh(), nn.Linear(6, 3))

    def forward(self, t, y):
        return self.layers(y)


def solver(name, solve, accuracy=0, **options):
    @case(name=name, dtypes=("float64", "float32"))
    def build(make):
        times = make.tensor([0, 0.25, 0.5], requires_grad=False)
        field = Field()
        return Call(
            lambda y, t: solve(field, y, t, **options), (make(2, 3), times), accuracy=accuracy
        )


for method in ("euler", "midpoint", "rk4"):
    solver(f"odeint_{method}", torchdiffeq.odeint, method=method)
solver("odeint_dopri5", torchdiffeq.odeint, accuracy=1e-4)
solver("odeint_adjoint", torchdiffeq.odeint_adjoint, accuracy=1e-4)

for function in (entmax.sparsemax, entmax.entmax15, entmax.entmax_bisect):
    case(name=function.__name__, sizes={"rows": 4, "cols": 10})(
        lambda make, rows, cols, function=function: Call(function, (make(rows, cols),))
    )
