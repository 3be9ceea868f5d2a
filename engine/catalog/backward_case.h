// What the cases of the explicit backward formulas, decomp.*_backward, share.
#pragma once

#include <string>
#include <vector>

#include "engine/catalog/entry.h"
#include "kernels/reference/backward.h"

namespace gradgate::catalog {

struct BackwardCase {
  // The operator's one constant: a slope, a threshold, a margin, eps.
  double k = 0.5;
  // Its one switch: an approximation, weights, running statistics.
  bool flag = false;
  int64_t dim = 1;
  reference::Reduction reduction = reference::Reduction::kMean;
  Bounds bounds;
  reference::Lookup lookup;
};

// Each row twice: against the native backward, and against finite differences.
template <typename Build>
Entry Formula(const std::string& name, const Build& build,
              const Rows<BackwardCase>& rows = {{"default", {}}},
              std::vector<NamedSize> sizes = VectorSizes(), Dtypes dtypes = kReal) {
  Rows<BackwardCase> both = rows;
  for (const auto& [row, o, form, error] : rows) {
    // These ask for something other than the derivative.
    if (o.lookup.padding || o.lookup.scale_by_frequency) continue;
    both.push_back({(row == "default" ? "" : row + "_") + NameOf(kAsBackward), o, kAsBackward});
  }
  return {"", name + "_backward", std::move(sizes), Cases(build, both), dtypes};
}

inline Slot Matrix(Builder& b, const BackwardCase& o, const char* name = "input",
                   int64_t per_feature = 1) {
  return b.Input(name, b.Batched({per_feature * b.size("features")}), o.bounds);
}

// For an operator on one matrix: forward(x, o), and its two backwards, each of (g, x, o).
template <typename Forward, typename Native, typename Decomposed>
auto Unary(Forward forward, Native native, Decomposed formula, int64_t per_feature = 1) {
  return [=](Builder& b, const BackwardCase& o) {
    const Slot x = Matrix(b, o, "input", per_feature);
    return b.FinishBackward([=] { return forward(*x, o); },
                            [=](const Tensor& g) { return native(g, *x, o); },
                            [=](const Tensor& g) { return formula(g, *x, o); });
  };
}

}  // namespace gradgate::catalog
