#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/conv.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/normalization.h>
#include <torch/nn/modules/pooling.h>

#include "worker/catalog/catalog.h"
#include "worker/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace nn = torch::nn;

struct Plain {
  bool bias = true;
  bool batched = true;
};

struct Window {
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

template <typename Module>
Instance WithWeights(Builder& b, Module module, const Slot& x, Builder::Body reference = nullptr) {
  b.Parameter("weight", module->weight);
  b.Parameter("bias", module->bias);
  return b.Finish([=]() mutable { return module->forward(*x); }, std::move(reference));
}

Slot Rows(Builder& b, const Plain& o, const char* features) {
  return b.Input("input",
                 o.batched ? Shape{b.size("batch"), b.size(features)} : Shape{b.size(features)});
}

Slot Images(Builder& b) {
  return b.Input("input", {b.size("batch"), b.size("channels"), b.size("side"), b.size("side")});
}

Instance Linear(Builder& b, const Plain& o) {
  const nn::Linear module(nn::LinearOptions(b.size("in"), b.size("out")).bias(o.bias));
  const Slot x = Rows(b, o, "in");
  return WithWeights(b, module, x, [=] {
    const at::Tensor y = x->matmul(module->weight.t());
    return o.bias ? y + module->bias : y;
  });
}

Instance LayerNorm(Builder& b, const Plain& o) {
  return WithWeights(
      b, nn::LayerNorm(nn::LayerNormOptions({b.size("features")}).elementwise_affine(o.bias)),
      Rows(b, o, "features"));
}

Instance Conv2d(Builder& b, const Window& o) {
  const auto options = nn::Conv2dOptions(b.size("channels"), b.size("channels"), 3)
                           .stride(o.stride)
                           .padding(o.padding)
                           .dilation(o.dilation);
  return WithWeights(b, nn::Conv2d(options), Images(b));
}

Instance BatchNorm2d(Builder& b, const Plain& o) {
  nn::BatchNorm2d module(nn::BatchNorm2dOptions(b.size("channels")).affine(o.bias));
  module->train(b.training());
  b.Buffer("running_mean", module->running_mean);
  b.Buffer("running_var", module->running_var);
  b.Buffer("num_batches_tracked", module->num_batches_tracked);
  return WithWeights(b, module, Images(b));
}

Instance MaxPool2d(Builder& b, const Window& o) {
  nn::MaxPool2d module(
      nn::MaxPool2dOptions(3).stride(o.stride).padding(o.padding).dilation(o.dilation));
  return b.Finish([=, x = Images(b)]() mutable { return module->forward(*x); });
}

Instance AvgPool2d(Builder& b, const Window& o) {
  nn::AvgPool2d module(nn::AvgPool2dOptions(3).stride(o.stride).padding(o.padding));
  return b.Finish([=, x = Images(b)]() mutable { return module->forward(*x); });
}

Instance Dropout(Builder& b, const Plain& o) {
  nn::Dropout module(0.3);
  module->train(b.training());
  return b.Finish([=, x = Rows(b, o, "features")]() mutable { return module->forward(*x); });
}

Instance Embedding(Builder& b, const Plain& /*o*/) {
  nn::Embedding module(b.size("words"), b.size("features"));
  b.Parameter("weight", module->weight);
  const Slot indices = b.Constant("input", b.maker().Integers({b.size("batch")}, b.size("words")));
  return b.Finish([=]() mutable { return module->forward(*indices); });
}

}  // namespace

std::vector<Subject> Layers() {
  const NamedSize batch{"batch", 3, 256, 1, 129}, features{"features", 5, 1024, 1, 257};
  const std::vector<NamedSize> images = {
      {"batch", 2, 16, 1, 33}, {"channels", 3, 64, 1, 33}, {"side", 6, 56, 3, 33}};
  const std::vector<Row<Window>> windows = {
      {"default", {}}, {"stride", {.stride = 2}}, {"padding", {.padding = 1}}};
  return {
      Entry<Plain>(
          "nn.Linear", Linear, {batch, {"in", 5, 1024, 1, 257}, {"out", 4, 1024, 1, 257}},
          {{"default", {}}, {"no_bias", {.bias = false}}, {"no_batch", {.batched = false}}}),
      Entry<Plain>("nn.LayerNorm", LayerNorm, {batch, features},
                   {{"default", {}}, {"no_affine", {.bias = false}}}),
      Entry<Plain>("nn.BatchNorm2d", BatchNorm2d, images,
                   {{"default", {}}, {"no_affine", {.bias = false}}}),
      Entry<Plain>("nn.Dropout", Dropout, {batch, features}, {{"default", {}}}),
      Entry<Plain>("nn.Embedding", Embedding, {batch, features, {"words", 7, 32000, 1, 129}},
                   {{"default", {}}}),
      Entry<Window>("nn.Conv2d", Conv2d, images, windows),
      Entry<Window>("nn.MaxPool2d", MaxPool2d, images, windows),
      Entry<Window>("nn.AvgPool2d", AvgPool2d, images, windows),
  };
}

}  // namespace gradgate::catalog
