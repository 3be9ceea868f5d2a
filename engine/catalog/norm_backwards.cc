// The backward formulas of norms.
#include "engine/catalog/backward_case.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using X = const Tensor&;
using O = const BackwardCase&;

// Asks for the gradients of the input, the weight and the bias.
py::Object AllGradients() { return py::Objects(3, true); }

Outputs Listed(const ref::Gradients& gradients) {
  return {gradients.input, gradients.weight, gradients.bias};
}

struct Normed : ref::Norm {
  Tensor x;
  ref::Tracking tracking;
};
using N = const Normed&;

// `forward` returns its result, and the two statistics that `native` takes.
auto Norm(int64_t dims, py::Object (*forward)(N), py::Object (*native)(X g, N, X mean, X rstd),
          ref::Gradients (*formula)(X g, N)) {
  return [=](Builder& b, O o) {
    const Ints channels = {b.size("channels")};
    const Slot x = b.Images(dims), weight = b.Weight("weight", channels, kPositive),
               bias = b.Weight("bias", channels);
    const Slot mean = o.flag ? b.Constant("running_mean", b.Values(channels)) : Builder::Absent();
    const Slot variance =
        o.flag ? b.Constant("running_var", b.Values(channels, kPositive)) : Builder::Absent();
    const auto n = [=] { return Normed{{*weight, *bias, o.k}, *x, {{*mean, *variance}, !o.flag}}; };
    return b.FinishBackward([=] { return Tensor(forward(n()).Item(0)); },
                            [=](X g) {
                              const Tensors saved = TensorsOf(forward(n()));
                              return TensorsOf(native(g, n(), saved[1], saved[2]));
                            },
                            [=](X g) { return Listed(formula(g, n())); });
  };
}

Instance WeightNorm(Builder& b, O o) {
  const Slot v = b.Weight("v", b.Batched({b.size("features")}));
  const Slot length =
      b.Weight("g", o.dim == 0 ? Ints{v->size(0), 1} : Ints{1, v->size(1)}, kPositive);
  return b.FinishBackward(
      [=] { return Tensor(PrivateOperator("weight_norm")({*v, *length, o.dim})); },
      [=](X g) {
        const Tensor direction = v->contiguous();
        const py::Object norms =
            PrivateOperator("weight_norm_interface")({direction, *length, o.dim}).Item(1);
        return TensorsOf(PrivateOperator("weight_norm_interface_backward")(
            {g.contiguous(), direction, length->contiguous(), norms, o.dim}));
      },
      [=](X g) { return Listed(ref::WeightNormBackward(g, *v, *length, o.dim)); });
}

}  // namespace

Entries NormBackwards() {
  constexpr int64_t kGroups = 2;
  const Rows<BackwardCase> epsilons = {{"default", {1e-5}}, {"eps", {}}};
  return {
      Formula("native_layer_norm",
              Norm(
                  0,
                  [](N n) {
                    return Aten("native_layer_norm")(
                        {n.x, n.weight.sizes(), n.weight, n.bias, n.eps});
                  },
                  [](X g, N n, X mean, X rstd) {
                    return Aten("native_layer_norm_backward")(
                        {g, n.x, n.weight.sizes(), mean, rstd, n.weight, n.bias, AllGradients()});
                  },
                  [](X g, N n) { return ref::LayerNormBackward(g, n.x, 1, n); }),
              epsilons, ImageSizes(1)),
      Formula("native_group_norm",
              Norm(
                  1,
                  [](N n) {
                    return Aten("native_group_norm")({n.x.contiguous(), n.weight, n.bias,
                                                      n.x.size(0), n.x.size(1), n.x.size(2),
                                                      kGroups, n.eps});
                  },
                  [](X g, N n, X mean, X rstd) {
                    return Aten("native_group_norm_backward")(
                        {g.contiguous(), n.x.contiguous(), mean, rstd, n.weight, n.x.size(0),
                         n.x.size(1), n.x.size(2), kGroups, AllGradients()});
                  },
                  [](X g, N n) { return ref::GroupNormBackward(g, n.x, kGroups, n); }),
              epsilons, ImageSizes(1)),
      Formula("native_batch_norm",
              Norm(
                  1,
                  [](N n) {
                    const auto& [running, training, momentum] = n.tracking;
                    return Aten("native_batch_norm")({n.x, n.weight, n.bias, running.mean,
                                                      running.variance, training, momentum, n.eps});
                  },
                  [](X g, N n, X mean, X rstd) {
                    const ref::Moments& running = n.tracking.running;
                    return Aten("native_batch_norm_backward")(
                        {g, n.x, n.weight, running.mean, running.variance, mean, rstd,
                         n.tracking.training, n.eps, AllGradients()});
                  },
                  [](X g, N n) { return ref::BatchNormBackward(g, n.x, n, n.tracking); }),
              Join(epsilons, {{"running_stats", {.flag = true}}}), ImageSizes(1)),
      Formula("weight_norm", WeightNorm, {{"default", {.dim = 0}}, {"last_dim", {}}}),
  };
}

}  // namespace gradgate::catalog
