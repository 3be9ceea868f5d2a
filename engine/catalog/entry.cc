#include "engine/catalog/entry.h"

#include <array>

namespace gradgate::catalog {

Entries Concatenated(std::initializer_list<Entries> parts) {
  Entries all;
  for (const Entries& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

std::string NameOf(Form form) {
  constexpr std::array kNames = {"batch",  "no_batch",   "empty_batch", "channels_last",
                                 "scalar", "extra_dims", "as_backward"};
  return kNames.at(form);
}

std::string Named(const std::string& stem, int64_t dims) {
  return stem + std::to_string(dims) + "d";
}

std::vector<NamedSize> VectorSizes() {
  return {{"batch", 3, 256, 1, 3}, {"features", 6, 4096, 1, 257}};
}

std::vector<NamedSize> ImageSizes(int64_t dims) {
  const int64_t side = dims == 1 ? 2048 : dims == 2 ? 56 : 16;
  std::vector<NamedSize> sizes = {
      {"batch", 2, 16, 1, 3}, {"channels", 4, 64, 1, 17}, {"width", 8, side, 7, 33}};
  if (dims > 1) sizes.push_back({"height", 5, side, 5, 5});
  if (dims > 2) sizes.push_back({"depth", 5, side, 5, 5});
  return sizes;
}

Ints Last(int64_t dims, const Ints& values) {
  return values.size() == 1 ? Ints(dims, values[0]) : Ints(values.end() - dims, values.end());
}

}  // namespace gradgate::catalog
