#include <ATen/Functions.h>

#include <array>

#include "kernels/reference/activations.h"
#include "kernels/reference/backward.h"
#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using ref::Reduction;

struct Backward {
  // The operator's one constant: a slope, a threshold, a margin, eps.
  double k = 0.5;
  // Its one switch: an approximation, weights, running statistics.
  bool flag = false;
  int64_t dim = 1;
  Reduction reduction = Reduction::kMean;
  Bounds bounds;
  ref::Lookup lookup;
};

using X = const Tensor&;
using O = const Backward&;

// Each row twice: against the native backward, and against finite differences.
template <typename Build>
Entry Formula(const std::string& name, Build build, const Rows<Backward>& rows = {{"default", {}}},
              std::vector<NamedSize> sizes = VectorSizes(), Dtypes dtypes = kReal) {
  Rows<Backward> both = rows;
  for (const auto& [row, o, form, error] : rows) {
    // These ask for something other than the derivative.
    if (o.lookup.padding || o.lookup.scale_by_frequency) continue;
    both.push_back({(row == "default" ? "" : row + "_") + NameOf(kAsBackward), o, kAsBackward});
  }
  return {"", name + "_backward", std::move(sizes), Cases(build, both), dtypes};
}

Slot Matrix(Builder& b, O o, const char* name = "input", int64_t per_feature = 1) {
  return b.Input(name, b.Batched({per_feature * b.size("features")}), o.bounds);
}

// Of an operator on one matrix.
auto Unary(Tensor (*forward)(X x, O), Tensor (*native)(X g, X x, O), Tensor (*formula)(X g, X x, O),
           int64_t per_feature = 1) {
  return [=](Builder& b, O o) {
    const Slot x = Matrix(b, o, "input", per_feature);
    return b.FinishBackward([=] { return forward(*x, o); }, [=](X g) { return native(g, *x, o); },
                            [=](X g) { return formula(g, *x, o); });
  };
}

template <Tensor (*forward)(X), Tensor (*native)(X, X), Tensor (*formula)(X, X),
          bool kFromResult = false>
auto Plain() {
  return Unary([](X x, O) { return forward(x); },
               [](X g, X x, O) { return native(g, kFromResult ? forward(x) : x); },
               [](X g, X x, O) { return formula(g, kFromResult ? forward(x) : x); });
}

const char* Approximation(O o) { return o.flag ? "tanh" : "none"; }

Instance Prelu(Builder& b, O o) {
  const Slot x = Matrix(b, o), slopes = b.Weight("weight", {o.flag ? b.size("features") : 1});
  return b.FinishBackward([=] { return at::prelu(*x, *slopes); },
                          [=](X g) -> Outputs {
                            const auto [input, terms] = at::_prelu_kernel_backward(g, *x, *slopes);
                            return {input, terms.sum_to_size(slopes->sizes())};
                          },
                          [=](X g) -> Outputs {
                            const ref::Gradients gradients = ref::PreluBackward(g, *x, *slopes);
                            return {gradients.input, gradients.weight};
                          });
}

Instance Dropout(Builder& b, O o) {
  const Slot x = Matrix(b, o), kept = b.Constant("mask", b.Integers(x->sizes().vec(), 4) > 0);
  const double scale = 1 / (1 - o.k);
  return b.FinishBackward([=] { return *x * *kept * scale; },
                          [=](X g) { return at::native_dropout_backward(g, *kept, scale); },
                          [=](X g) { return ref::DropoutBackward(g, *kept, scale); });
}

Entries ActivationFormulas() {
  const Rows<Backward> plain = {{"default", {}}};
  const Rows<Backward> dims = Join(plain, {{"first_dim", {.dim = 0}}});
  return {
      Formula("sigmoid", Plain<ref::Sigmoid, at::sigmoid_backward, ref::SigmoidBackward, true>(),
              plain, VectorSizes(), kRealAndComplex),
      Formula("tanh", Plain<at::tanh, at::tanh_backward, ref::TanhBackward, true>(), plain,
              VectorSizes(), kRealAndComplex),
      Formula("silu", Plain<at::silu, at::silu_backward, ref::SiluBackward>()),
      Formula("mish", Plain<at::mish, at::mish_backward, ref::MishBackward>()),
      Formula("hardsigmoid",
              Plain<at::hardsigmoid, at::hardsigmoid_backward, ref::HardsigmoidBackward>()),
      Formula("hardswish", Plain<at::hardswish, at::hardswish_backward, ref::HardswishBackward>()),
      Formula("threshold",
              Unary([](X x, O o) { return at::threshold(x, o.k, 0); },
                    [](X g, X x, O o) { return at::threshold_backward(g, x, o.k); },
                    [](X g, X x, O o) { return ref::ThresholdBackward(g, x, o.k); }),
              Join(plain, {{"relu", {0}}})),
      Formula("leaky_relu",
              Unary([](X x, O o) { return at::leaky_relu(x, o.k); },
                    [](X g, X x, O o) { return at::leaky_relu_backward(g, x, o.k, false); },
                    [](X g, X x, O o) { return ref::LeakyReluBackward(g, x, o.k); })),
      Formula("elu", Unary([](X x, O o) { return at::elu(x, o.k); },
                           [](X g, X x, O o) { return at::elu_backward(g, o.k, 1, 1, false, x); },
                           [](X g, X x, O o) { return ref::EluBackward(g, x, o.k); })),
      Formula("gelu",
              Unary([](X x, O o) { return at::gelu(x, Approximation(o)); },
                    [](X g, X x, O o) { return at::gelu_backward(g, x, Approximation(o)); },
                    [](X g, X x, O o) { return ref::GeluBackward(g, x, o.flag); }),
              Join(plain, {{"tanh", {.flag = true}}})),
      Formula("softplus",
              Unary([](X x, O o) { return at::softplus(x, 2, o.k); },
                    [](X g, X x, O o) { return at::softplus_backward(g, x, 2, o.k); },
                    [](X g, X x, O o) { return ref::SoftplusBackward(g, x, 2, o.k); }),
              {{"default", {20}}, {"threshold", {1}}}),
      Formula("log_sigmoid", Unary([](X x, O) { return at::log_sigmoid(x); },
                                   [](X g, X x, O) {
                                     return at::log_sigmoid_backward(
                                         g, x, get<1>(at::log_sigmoid_forward(x)));
                                   },
                                   [](X g, X x, O) { return ref::LogSigmoidBackward(g, x); })),
      Formula("logit",
              Unary([](X x, O) { return x.logit(); },
                    [](X g, X x, O) { return at::logit_backward(g, x); },
                    [](X g, X x, O) { return ref::LogitBackward(g, x); }),
              {{"default", {.bounds = kProbabilities}}}),
      Formula("hardtanh",
              Unary([](X x, O o) { return at::hardtanh(x, -1, o.k); },
                    [](X g, X x, O o) { return at::hardtanh_backward(g, x, -1, o.k); },
                    [](X g, X x, O o) { return ref::HardtanhBackward(g, x, -1, o.k); })),
      Formula("hardshrink", Unary([](X x, O o) { return at::hardshrink(x, o.k); },
                                  [](X g, X x, O o) { return at::hardshrink_backward(g, x, o.k); },
                                  [](X g, X x, O o) { return ref::ShrinkBackward(g, x, o.k); })),
      Formula("softshrink", Unary([](X x, O o) { return at::softshrink(x, o.k); },
                                  [](X g, X x, O o) { return at::softshrink_backward(g, x, o.k); },
                                  [](X g, X x, O o) { return ref::ShrinkBackward(g, x, o.k); })),
      Formula("glu", Unary([](X x, O) { return at::glu(x, 1); },
                           [](X g, X x, O) { return at::glu_backward(g, x, 1); },
                           [](X g, X x, O) { return ref::GluBackward(g, x, 1); }, 2)),
      Formula("softmax",
              Unary([](X x, O o) { return x.softmax(o.dim); },
                    [](X g, X x, O o) {
                      return at::_softmax_backward_data(g, x.softmax(o.dim), o.dim,
                                                        x.scalar_type());
                    },
                    [](X g, X x, O o) { return ref::SoftmaxBackward(g, x.softmax(o.dim), o.dim); }),
              dims),
      Formula("log_softmax",
              Unary([](X x, O o) { return x.log_softmax(o.dim); },
                    [](X g, X x, O o) {
                      return at::_log_softmax_backward_data(g, x.log_softmax(o.dim), o.dim,
                                                            x.scalar_type());
                    },
                    [](X g, X x, O o) {
                      return ref::LogSoftmaxBackward(g, x.log_softmax(o.dim), o.dim);
                    }),
              dims),
      Formula("prelu", Prelu, Join(plain, {{"channels", {.flag = true}}})),
      Formula("native_dropout", Dropout),
  };
}

// What the loss operators take.
struct Operands : ref::Residual {
  Tensor weight;
  double k = 0;

  int64_t mode() const { return static_cast<int64_t>(reduction); }
};
using T = const Operands&;

auto Loss(Tensor (*forward)(T), Tensor (*native)(X g, T), Tensor (*formula)(X g, T)) {
  return [=](Builder& b, O o) {
    const Slot x = Matrix(b, o),
               target = b.Constant("target", b.Values(x->sizes().vec(), o.bounds));
    const Slot weight =
        o.flag ? b.Constant("weight", b.Values(x->sizes().vec(), kPositive)) : Builder::Absent();
    const auto t = [=] { return Operands{{*x, *target, o.reduction}, *weight, o.k}; };
    return b.FinishBackward([=] { return forward(t()); }, [=](X g) { return native(g, t()); },
                            [=](X g) { return formula(g, t()); });
  };
}

auto Nll(bool images) {
  return [=](Builder& b, O o) {
    constexpr int64_t kIgnored = -1;
    const int64_t classes = b.size("features");
    const auto mode = static_cast<int64_t>(o.reduction);
    const Slot x = b.Input("input", b.Batched(images ? Ints{classes, 2, 3} : Ints{classes}));
    const Tensor drawn = b.Integers(b.Batched(images ? Ints{2, 3} : Ints{}), classes);
    if (drawn.numel() > 1) drawn.view(-1)[0] = kIgnored;
    const Slot labels = b.Constant("target", drawn);
    const Slot weight =
        o.flag ? b.Constant("weight", b.Values({classes}, kPositive)) : Builder::Absent();
    const auto forward = [=] {
      return (images ? at::nll_loss2d_forward_symint : at::nll_loss_forward_symint)(
          *x, *labels, *weight, mode, kIgnored);
    };
    return b.FinishBackward(
        [=] { return get<0>(forward()); },
        [=](X g) {
          return (images ? at::nll_loss2d_backward_symint : at::nll_loss_backward_symint)(
              g, *x, *labels, *weight, mode, kIgnored, get<1>(forward()));
        },
        [=](X g) { return ref::NllBackward(g, *x, *labels, {*weight, kIgnored, 0, o.reduction}); });
  };
}

Entries LossFormulas() {
  const auto reductions = [](Bounds bounds = {}) -> Rows<Backward> {
    return {{"default", {.bounds = bounds}},
            {"sum", {.reduction = Reduction::kSum, .bounds = bounds}},
            {"no_reduction", {.reduction = Reduction::kNone, .bounds = bounds}}};
  };
  const auto weighted = [&](Bounds bounds = {}) {
    return Join(reductions(bounds), {{"weight", {.flag = true, .bounds = bounds}}});
  };
  return {
      Formula("mse_loss",
              Loss([](T t) { return at::mse_loss(t.x, t.target, t.mode()); },
                   [](X g, T t) { return at::mse_loss_backward(g, t.x, t.target, t.mode()); },
                   [](X g, T t) { return ref::SquaredErrorBackward(g, t); }),
              reductions()),
      Formula(
          "huber_loss",
          Loss([](T t) { return at::huber_loss(t.x, t.target, t.mode(), t.k); },
               [](X g, T t) { return at::huber_loss_backward(g, t.x, t.target, t.mode(), t.k); },
               [](X g, T t) { return ref::HuberBackward(g, t, t.k); }),
          reductions()),
      Formula("smooth_l1_loss",
              Loss([](T t) { return at::smooth_l1_loss(t.x, t.target, t.mode(), t.k); },
                   [](X g, T t) {
                     return at::smooth_l1_loss_backward(g, t.x, t.target, t.mode(), t.k);
                   },
                   [](X g, T t) { return ref::SmoothL1Backward(g, t, t.k); }),
              Join(reductions(), {{"zero_beta", {0}}})),
      Formula("binary_cross_entropy",
              Loss([](T t) { return at::binary_cross_entropy(t.x, t.target, t.weight, t.mode()); },
                   [](X g, T t) {
                     return at::binary_cross_entropy_backward(g, t.x, t.target, t.weight, t.mode());
                   },
                   [](X g, T t) { return ref::BinaryCrossEntropyBackward(g, t, t.weight); }),
              weighted(kProbabilities)),
      Formula(
          "soft_margin_loss",
          Loss([](T t) { return ref::Reduce(ref::SoftMargin(t.x, t.target), t.reduction); },
               [](X g, T t) { return at::soft_margin_loss_backward(g, t.x, t.target, t.mode()); },
               [](X g, T t) { return ref::SoftMarginBackward(g, t); }),
          reductions()),
      Formula("nll_loss", Nll(false), weighted()),
      Formula("nll_loss2d", Nll(true), weighted()),
  };
}

constexpr std::array kAllGradients = {true, true, true};

Outputs Listed(const ref::Gradients& gradients) {
  return {gradients.input, gradients.weight, gradients.bias};
}

// A norm's forward returns its result, and the two statistics that its native backward takes.
using Triple = std::tuple<Tensor, Tensor, Tensor>;

struct Normed : ref::Norm {
  Tensor x;
  ref::Tracking tracking;
};
using N = const Normed&;

auto Norm(int64_t dims, Triple (*forward)(N), Triple (*native)(X g, N, X mean, X rstd),
          ref::Gradients (*formula)(X g, N)) {
  return [=](Builder& b, O o) {
    const Ints channels = {b.size("channels")};
    const Slot x = b.Images(dims), weight = b.Weight("weight", channels, kPositive),
               bias = b.Weight("bias", channels);
    const Slot mean = o.flag ? b.Constant("running_mean", b.Values(channels)) : Builder::Absent();
    const Slot variance =
        o.flag ? b.Constant("running_var", b.Values(channels, kPositive)) : Builder::Absent();
    const auto n = [=] { return Normed{{*weight, *bias, o.k}, *x, {{*mean, *variance}, !o.flag}}; };
    return b.FinishBackward([=] { return get<0>(forward(n())); },
                            [=](X g) {
                              const auto [y, saved_mean, rstd] = forward(n());
                              return native(g, n(), saved_mean, rstd);
                            },
                            [=](X g) { return Listed(formula(g, n())); });
  };
}

Instance WeightNorm(Builder& b, O o) {
  const Slot v = b.Weight("v", b.Batched({b.size("features")}));
  const Slot length =
      b.Weight("g", o.dim == 0 ? Ints{v->size(0), 1} : Ints{1, v->size(1)}, kPositive);
  return b.FinishBackward(
      [=] { return at::_weight_norm(*v, *length, o.dim); },
      [=](X g) {
        const Tensor direction = v->contiguous(),
                     norms = get<1>(at::_weight_norm_interface(direction, *length, o.dim));
        return at::_weight_norm_interface_backward(g.contiguous(), direction, length->contiguous(),
                                                   norms, o.dim);
      },
      [=](X g) { return Listed(ref::WeightNormBackward(g, *v, *length, o.dim)); });
}

Entries NormFormulas() {
  constexpr int64_t kGroups = 2;
  const Rows<Backward> epsilons = {{"default", {1e-5}}, {"eps", {}}};
  return {
      Formula("native_layer_norm",
              Norm(
                  0,
                  [](N n) {
                    return at::native_layer_norm(n.x, n.weight.sizes(), n.weight, n.bias, n.eps);
                  },
                  [](X g, N n, X mean, X rstd) {
                    return at::native_layer_norm_backward(g, n.x, n.weight.sizes(), mean, rstd,
                                                          n.weight, n.bias, kAllGradients);
                  },
                  [](X g, N n) { return ref::LayerNormBackward(g, n.x, 1, n); }),
              epsilons, ImageSizes(1)),
      Formula("native_group_norm",
              Norm(
                  1,
                  [](N n) {
                    return at::native_group_norm(n.x.contiguous(), n.weight, n.bias, n.x.size(0),
                                                 n.x.size(1), n.x.size(2), kGroups, n.eps);
                  },
                  [](X g, N n, X mean, X rstd) {
                    return at::native_group_norm_backward(g.contiguous(), n.x.contiguous(), mean,
                                                          rstd, n.weight, n.x.size(0), n.x.size(1),
                                                          n.x.size(2), kGroups, kAllGradients);
                  },
                  [](X g, N n) { return ref::GroupNormBackward(g, n.x, kGroups, n); }),
              epsilons, ImageSizes(1)),
      Formula("native_batch_norm",
              Norm(
                  1,
                  [](N n) {
                    const auto& [running, training, momentum] = n.tracking;
                    return at::native_batch_norm(n.x, n.weight, n.bias, running.mean,
                                                 running.variance, training, momentum, n.eps);
                  },
                  [](X g, N n, X mean, X rstd) {
                    const ref::Moments& running = n.tracking.running;
                    return at::native_batch_norm_backward(
                        g, n.x, n.weight, running.mean, running.variance, mean, rstd,
                        n.tracking.training, n.eps, kAllGradients);
                  },
                  [](X g, N n) { return ref::BatchNormBackward(g, n.x, n, n.tracking); }),
              Join(epsilons, {{"running_stats", {.flag = true}}}), ImageSizes(1)),
      Formula("weight_norm", WeightNorm, {{"default", {.dim = 0}}, {"last_dim", {}}}),
  };
}

Instance Embedding(Builder& b, O o) {
  const Slot table = Matrix(b, o, "weight"),
             indices = b.Constant("input", b.Integers({2, 4}, table->size(0)));
  return b.FinishBackward(
      [=] { return at::embedding(*table, *indices); },
      [=](X g) {
        return at::embedding_dense_backward(g, *indices, table->size(0),
                                            o.lookup.padding.value_or(-1),
                                            o.lookup.scale_by_frequency);
      },
      [=](X g) { return ref::EmbeddingBackward(g, *indices, table->size(0), o.lookup); });
}

Entry Pad(int64_t dims, ref::Border border, Tensor (*native)(X, X, at::IntArrayRef)) {
  const bool reflect = border == ref::Border::kReflect;
  const auto build = [=](Builder& b, O o) {
    Ints amounts = {o.flag ? -1 : 3, 2, 1, 2, 0, 1};
    amounts.resize(2 * dims);
    const Slot x = b.Images(dims);
    return b.FinishBackward([=] { return at::pad(*x, amounts, reflect ? "reflect" : "replicate"); },
                            [=](X g) { return native(g, *x, amounts); },
                            [=](X g) { return ref::PadBackward(g, amounts, border); });
  };
  return Formula(Named(reflect ? "reflection_pad" : "replication_pad", dims), build,
                 {{"default", {}}, {"crop", {.flag = true}}}, ImageSizes(dims), kRealAndComplex);
}

Entries IndexingFormulas() {
  const Rows<Backward> dims = {{"default", {}}, {"first_dim", {.dim = 0}}};
  const auto view = [&](const char* name, auto build) {
    return Formula(name, build, dims, VectorSizes(), kRealAndComplex);
  };
  return {
      Formula("embedding_dense", Embedding,
              {{"default", {}},
               {"padding_idx", {.lookup = {.padding = 1}}},
               {"scale_grad_by_freq", {.lookup = {.scale_by_frequency = true}}}}),
      Pad(1, ref::Border::kReflect, at::reflection_pad1d_backward),
      Pad(2, ref::Border::kReflect, at::reflection_pad2d_backward),
      Pad(3, ref::Border::kReflect, at::reflection_pad3d_backward),
      Pad(1, ref::Border::kReplicate, at::replication_pad1d_backward),
      Pad(2, ref::Border::kReplicate, at::replication_pad2d_backward),
      Pad(3, ref::Border::kReplicate, at::replication_pad3d_backward),
      view("slice",
           Unary([](X x, O o) { return x.slice(o.dim, 1, 5, 2); },
                 [](X g, X x, O o) { return at::slice_backward(g, x.sizes(), o.dim, 1, 5, 2); },
                 [](X g, X x, O o) { return ref::SliceBackward(g, x.size(o.dim), o.dim, 1, 2); })),
      view("select",
           Unary([](X x, O o) { return x.select(o.dim, -1); },
                 [](X g, X x, O o) { return at::select_backward(g, x.sizes(), o.dim, -1); },
                 [](X g, X x, O o) { return ref::SelectBackward(g, x.size(o.dim), o.dim, -1); })),
      view("unfold",
           Unary([](X x, O o) { return x.unfold(o.dim, 3, 2); },
                 [](X g, X x, O o) { return at::unfold_backward(g, x.sizes(), o.dim, 3, 2); },
                 [](X g, X x, O o) { return ref::UnfoldBackward(g, x.size(o.dim), o.dim, 2); })),
      Formula("diagonal",
              Unary([](X x, O o) { return x.diagonal(o.flag ? -1 : 2); },
                    [](X g, X x, O o) {
                      return at::diagonal_backward(g, x.sizes(), o.flag ? -1 : 2, 0, 1);
                    },
                    [](X g, X x, O o) {
                      return ref::DiagonalBackward(g, x.size(0), x.size(1), o.flag ? -1 : 2);
                    }),
              {{"default", {}}, {"below", {.flag = true}}}, VectorSizes(), kRealAndComplex),
  };
}

}  // namespace

Entries Backwards() {
  return Concatenated({ActivationFormulas(), LossFormulas(), NormFormulas(), IndexingFormulas()});
}

}  // namespace gradgate::catalog
