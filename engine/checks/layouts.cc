#include "engine/checks/layouts.h"

#include <ATen/ops/full.h>

#include <algorithm>
#include <limits>

#include "engine/checks/flat.h"

namespace gradgate {
namespace {

// The memory is never smaller than a contiguous tensor's, so that a kernel which ignores the
// strides reads wrong values instead of crashing.
at::Tensor Strided(const at::Tensor& tensor, const std::vector<int64_t>& strides,
                   int64_t offset = 0) {
  int64_t span = 1;
  at::Tensor distinct = tensor;
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    span += strides[d] * (tensor.size(d) - 1);
    if (strides[d] == 0) distinct = distinct.narrow(d, 0, 1);
  }
  // An integer may be an index, for which only zero is sure to be in range.
  const at::Scalar gap =
      Inexact(tensor) ? at::Scalar(std::numeric_limits<double>::quiet_NaN()) : at::Scalar(0);
  const at::Tensor memory =
      at::full({offset + std::max(span, tensor.numel())}, gap, tensor.options());
  memory.as_strided(distinct.sizes(), strides, offset).copy_(distinct);
  return memory.as_strided(tensor.sizes(), strides, offset).detach();
}

// Row-major, with `inner` between the elements of a row and `padding` after each row.
std::vector<int64_t> RowMajor(at::IntArrayRef sizes, int64_t inner = 1, int64_t padding = 0) {
  std::vector<int64_t> strides(sizes.size());
  for (size_t d = sizes.size(); d-- > 0; padding = 0) {
    strides[d] = inner;
    inner = inner * sizes[d] + padding;
  }
  return strides;
}

at::Tensor Transposed(const at::Tensor& tensor) {
  if (tensor.dim() < 2) return {};
  return tensor.transpose(-1, -2).contiguous().transpose(-1, -2).detach();
}

at::Tensor BatchSecond(const at::Tensor& tensor) {
  if (tensor.dim() < 3) return {};
  return tensor.transpose(0, 1).contiguous().transpose(0, 1).detach();
}

at::Tensor Sliced(const at::Tensor& tensor) {
  return tensor.dim() < 1 ? at::Tensor() : Strided(tensor, RowMajor(tensor.sizes(), 2));
}

at::Tensor Padded(const at::Tensor& tensor) {
  return tensor.dim() < 2 ? at::Tensor() : Strided(tensor, RowMajor(tensor.sizes(), 1, 3));
}

at::Tensor Offset(const at::Tensor& tensor) { return Strided(tensor, RowMajor(tensor.sizes()), 1); }

at::Tensor ChannelsLast(const at::Tensor& tensor) {
  if (tensor.dim() != 4 && tensor.dim() != 5) return {};
  return tensor.contiguous(tensor.dim() == 4 ? at::MemoryFormat::ChannelsLast
                                             : at::MemoryFormat::ChannelsLast3d);
}

// As broadcasting makes it.
at::Tensor ExpandedRows(const at::Tensor& tensor) {
  if (tensor.dim() < 2) return {};
  std::vector<int64_t> strides = RowMajor(tensor.sizes());
  strides[0] = 0;
  return Strided(tensor, strides);
}

// As the backward of a sum makes it.
at::Tensor ExpandedScalar(const at::Tensor& tensor) {
  return tensor.dim() < 1 ? at::Tensor() : Strided(tensor, std::vector<int64_t>(tensor.dim()));
}

}  // namespace

const std::array<Layout, 8> kLayouts = {{
    {"transposed", Transposed},
    {"permuted", BatchSecond},
    {"sliced with a step", Sliced},
    {"a slice of longer rows", Padded},
    {"at an offset in its storage", Offset},
    {"channels-last", ChannelsLast, true},
    {"expanded from one row", ExpandedRows},
    {"expanded from one value", ExpandedScalar},
}};

}  // namespace gradgate
