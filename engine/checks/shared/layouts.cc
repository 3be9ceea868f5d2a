#include "engine/checks/shared/layouts.h"

#include <algorithm>
#include <numeric>

namespace gradgate {
namespace {

constexpr int64_t kRowPadding = 3;

// Dense, with the dimensions in the order that `reorder` gives them, outermost first.
template <typename Reorder>
ArrayPtr Permuted(const ArrayPtr& array, Reorder reorder) {
  const Ints& sizes = array->sizes();
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  reorder(order);
  Ints strides(sizes.size());
  int64_t stride = 1;
  for (auto d = order.rbegin(); d != order.rend(); ++d) {
    strides[*d] = stride;
    stride *= sizes[*d];
  }
  return array->HasStrides(strides) ? array : array->CopyWithStrides(strides, 0);
}

ArrayPtr Transposed(const ArrayPtr& array) {
  if (array->sizes().size() < 2) return nullptr;
  return Permuted(array, [](auto& order) { std::swap(order.end()[-1], order.end()[-2]); });
}

ArrayPtr BatchSecond(const ArrayPtr& array) {
  if (array->sizes().size() < 3) return nullptr;
  return Permuted(array, [](auto& order) { std::swap(order[0], order[1]); });
}

ArrayPtr ChannelsLast(const ArrayPtr& array) {
  if (array->sizes().size() != 4 && array->sizes().size() != 5) return nullptr;
  return Permuted(
      array, [](auto& order) { std::rotate(order.begin() + 1, order.begin() + 2, order.end()); });
}

ArrayPtr Sliced(const ArrayPtr& array) {
  if (array->sizes().empty()) return nullptr;
  return array->CopyWithStrides(RowMajorStrides(array->sizes(), 2), 0);
}

ArrayPtr Padded(const ArrayPtr& array) {
  if (array->sizes().size() < 2) return nullptr;
  return array->CopyWithStrides(RowMajorStrides(array->sizes(), 1, kRowPadding), 0);
}

ArrayPtr Offset(const ArrayPtr& array) {
  return array->CopyWithStrides(RowMajorStrides(array->sizes()), 1);
}

// As broadcasting makes it.
ArrayPtr ExpandedRows(const ArrayPtr& array) {
  if (array->sizes().size() < 2) return nullptr;
  Ints strides = RowMajorStrides(array->sizes());
  strides[0] = 0;
  return array->CopyWithStrides(strides, 0);
}

// As the backward of a sum makes it.
ArrayPtr ExpandedScalar(const ArrayPtr& array) {
  if (array->sizes().empty()) return nullptr;
  return array->CopyWithStrides(Ints(array->sizes().size()), 0);
}

}  // namespace

const std::array<Layout, 8> kLayouts = {{
    {"transposed", Transposed},
    {"permuted", BatchSecond},
    {"sliced with a step", Sliced},
    {"a slice of longer rows", Padded},
    {.name = "at an offset in its storage", .apply = Offset, .offset = true},
    {.name = "channels-last", .apply = ChannelsLast, .for_parameters = true},
    {"expanded from one row", ExpandedRows},
    {"expanded from one value", ExpandedScalar},
}};

}  // namespace gradgate
