// What the cases of all losses share.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/catalog/entry.h"
#include "kernels/reference/losses.h"

namespace gradgate::catalog {

using reference::Reduction;

struct Loss {
  Reduction reduction = Reduction::kMean;
  // A margin, or where a loss turns from square to linear.
  double margin = 1;
  int64_t power = 1;
  bool weight = false;
  bool positive_weight = false;
  // The target, or the variance, is shared along a dimension.
  bool broadcast = false;
  bool log_input = true;
  bool log_target = false;
  bool batch_mean = false;
  bool full = false;
  int64_t ignored = -100;
  double smoothing = 0;
  bool probabilities = false;
  // Dimensions after the classes.
  Ints trailing;
  bool bias = false;
  // The logits are computed a few samples at a time.
  bool chunked = false;
  // Of the input, if not the entry's.
  std::optional<Bounds> bounds;
};

// Each row with each reduction, unless it names one.
template <typename Options>
Rows<Options> Reductions(const Rows<Options>& rows) {
  Rows<Options> all;
  for (Row<Options> row : rows) {
    all.push_back(row);
    if (!row.error.empty() || row.options.reduction != Reduction::kMean) continue;
    const std::string stem = row.name == "default" ? "" : row.name + "_";
    row.options.reduction = Reduction::kSum;
    all.push_back({stem + "sum", row.options, row.form});
    row.options.reduction = Reduction::kNone;
    all.push_back({stem + "no_reduction", row.options, row.form});
  }
  return all;
}

// The default and `rows` with each reduction, and an empty batch, which has a sum but no mean.
Rows<Loss> LossRows(const Rows<Loss>& rows = {}, Reduction of_empty = Reduction::kSum);

// `batch` and `classes`.
std::vector<NamedSize> ClassSizes();
// The shape of a batch of scores.
Ints Scores(const Builder& b, const Loss& o);
// One for each class, or absent.
Slot ClassWeights(Builder& b, bool wanted, const char* name = "weight");

const char* NameOf(Reduction reduction);
// The module `name`, with the case's reduction, and with `weight` attached if it is present.
Module NewLoss(Builder& b, const char* name, const Loss& o, Keywords options = {},
               const Slot& weight = Builder::Absent());

// For a decomposition that returns the terms, before their reduction.
Instance FinishTerms(Builder& b, const Loss& o, const Builder::Body& native,
                     std::function<Tensor()> terms);

}  // namespace gradgate::catalog
