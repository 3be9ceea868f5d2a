#include "engine/checks/flat.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>

namespace gradgate {
namespace {

template <typename T>
numeric::Format FormatOfType(double tiny = std::numeric_limits<T>::min()) {
  return {std::numeric_limits<T>::epsilon(), tiny, std::numeric_limits<T>::max()};
}

bool Plain(const at::Tensor& tensor) {
  return tensor.scalar_type() == at::kDouble && tensor.is_cpu() &&
         tensor.layout() == at::kStrided && tensor.is_contiguous() && !tensor.is_neg() &&
         !tensor._is_zerotensor() && !tensor.key_set().has(c10::DispatchKey::Python);
}

void CopyOut(const at::Tensor& tensor, const numeric::Block& block, double* out) {
  if (Plain(tensor)) {
    std::copy_n(tensor.const_data_ptr<double>(), block.size(), out);
    return;
  }
  at::Tensor real = tensor.detach();
  if (real.layout() != at::kStrided) real = real.to_dense();
  if (real.is_complex()) real = at::view_as_real(real.resolve_conj());
  at::from_blob(out, block.shape, at::kDouble).copy_(real.reshape(block.shape));
}

}  // namespace

bool Inexact(const at::Tensor& tensor) { return tensor.is_floating_point() || tensor.is_complex(); }

numeric::Format FormatOf(at::ScalarType type) {
  switch (c10::toRealValueType(type)) {
    case at::kFloat: return FormatOfType<float>();
    case at::kBFloat16: return FormatOfType<at::BFloat16>();
    // Its subnormal numbers are in everyday use, and no hardware flushes them.
    case at::kHalf: return FormatOfType<at::Half>(std::numeric_limits<at::Half>::denorm_min());
    default: return {};
  }
}

numeric::Block& Append(numeric::Blocks& blocks, std::string name, const at::Tensor& tensor) {
  numeric::Block block;
  block.begin = numeric::TotalSize(blocks);
  block.end = block.begin + tensor.numel() * (tensor.is_complex() ? 2 : 1);
  block.name = std::move(name);
  block.shape = tensor.sizes().vec();
  if (tensor.is_complex()) block.shape.push_back(2);
  block.format = FormatOf(tensor.scalar_type());
  return blocks.emplace_back(std::move(block));
}

numeric::Vector Flatten(Tensors tensors, const numeric::Blocks& blocks) {
  const int64_t size = numeric::TotalSize(blocks);
  if (tensors.size() == 1 && size > 0 && tensors[0].defined() && Plain(tensors[0])) {
    at::Tensor lone = std::exchange(tensors[0], {}).detach();
    // Memory that libtorch did not allocate, as a NumPy array's, may have owners that it cannot
    // see.
    if (lone.storage().use_count() == 1 && lone.storage().resizable()) {
      double* data = lone.mutable_data_ptr<double>();
      return {std::shared_ptr<double[]>(std::make_shared<at::Tensor>(std::move(lone)), data), size};
    }
    tensors[0] = std::move(lone);
  }
  numeric::Vector vector(size);
  for (size_t b = 0; b < blocks.size(); ++b) {
    double* out = vector.data() + blocks[b].begin;
    if (tensors[b].defined() && blocks[b].size() > 0) {
      CopyOut(tensors[b], blocks[b], out);
    } else {
      std::fill_n(out, blocks[b].size(), 0);
    }
  }
  return vector;
}

at::Tensor Unflatten(const numeric::Block& block, const at::Tensor& like, bool strided,
                     const std::function<void(double*)>& fill) {
  at::Tensor values = at::empty(block.shape, at::kDouble);
  numeric::AdviseHugePages(values.mutable_data_ptr<double>(), block.size());
  fill(values.mutable_data_ptr<double>());
  strided = strided && !like.is_contiguous();
  if (like.scalar_type() == at::kDouble && like.is_cpu() && !strided) return values;
  if (like.is_complex()) values = at::view_as_complex(values);
  const at::TensorOptions options = at::TensorOptions(like.scalar_type()).device(like.device());
  return (strided ? at::empty_strided(like.sizes(), like.strides(), options)
                  : at::empty(values.sizes(), options))
      .copy_(values);
}

at::Tensor Unflatten(const numeric::Vector& vector, const numeric::Block& block,
                     const at::Tensor& like) {
  return Unflatten(block, like, false, [&](double* out) {
    std::copy_n(vector.data() + block.begin, block.size(), out);
  });
}

}  // namespace gradgate
