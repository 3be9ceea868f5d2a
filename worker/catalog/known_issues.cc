#include "worker/catalog/known_issues.h"

#include <torch/version.h>

#include <algorithm>
#include <utility>

#include "proto/selector.h"

namespace gradgate::catalog {
namespace {

struct Fault {
  // Patterns.
  std::vector<std::string> cases;
  KnownIssue issue;
  // The latest release that was seen to have it. In a later one it is a failure again.
  std::pair<int, int> until = {2, 14};
};

const std::vector<Fault>& Faults() {
  // Those that an overflow reaches.
  static const std::set<std::string> kValues = {
      "forward", "gradient", "precision", "forward-mode", "second-order", "forward-over-forward"};
  static const std::vector<Fault> kFaults = {
      {{"nn.Hardshrink/zero_lambda", "nn.Softshrink/zero_lambda"},
       {"hardshrink and softshrink with lambd=0 are the identity, but have slope 0 at 0",
        {"gradient", "forward-mode"}}},
      {{"nn.CTCLoss/leaf"},
       {"ctc_loss's gradient assumes a log_softmax before it: with log_probs [2, 1, 3] all "
        "log(1/3) and target [1], the sum's gradient at [0, 0, 2] is 1/3, not 0",
        {"gradient"}}},
      {{"nn.LayerNorm/*", "nn.BatchNorm?d/*", "nn.InstanceNorm?d/*", "nn.Transformer*"},
       {"layer, batch and instance norm of [1, 0, 3]: the JVP of the JVP of output 0 along "
        "[1, 0, 0] is 0.0954, not 0.1104",
        {"forward-over-forward"}}},
      {{"nn.Mish/*"},
       {"mish's second derivative is NaN, not 0, at 100 in float32 and at 800 in float64",
        {"second-order", "forward-over-forward"}}},
      {{"nn.PReLU/*"},
       {"prelu's gradient at 0 is its weight, but double backward says that it does not depend "
        "on the weight",
        {"second-order"}}},
      {{"nn.Embedding/empty_batch"},
       {"embedding's double backward raises when there are no indices", {"second-order"}}},
      {{"nn.MaxPool3d/no_batch"},
       {"max_pool3d of a [2, 4, 4, 4] input: backward raises on a channels-last upstream gradient",
        {"layout"},
        {},
        {"cpu"}}},
      {{"nn.NLLLoss/images*"},
       {"nll_loss of a transposed [2, 3, 4, 5] input: backward raises \"grad_input must be "
        "contiguous\"",
        {"layout"},
        {},
        {"cpu"}}},
      {{"nn.MultiMarginLoss/empty_batch", "nn.MultiLabelMarginLoss/empty_batch",
        "decomp.multi_margin_loss/empty_batch", "decomp.multilabel_margin_loss/empty_batch"},
       {"multi_margin_loss and multilabel_margin_loss of a [0, 3] input: the sum is unwritten "
        "memory, not 0",
        {"forward", "layout", "purity", "precision"},
        {},
        {"cpu"}}},
      {{"nn.SoftMarginLoss/default", "nn.SoftMarginLoss/sum", "nn.SoftMarginLoss/no_*",
        "nn.SoftMarginLoss/scalar"},
       {"soft_margin_loss with target 1 is inf, and its gradient NaN, at -100 in float32 and at "
        "-800 in float64",
        kValues}},
      {{"nn.Sigmoid/*"},
       {"sigmoid is NaN, not 0, at -800+1j", kValues, {at::kComplexFloat, at::kComplexDouble}}},
      {{"nn.CosineEmbeddingLoss/*"},
       {"cosine_embedding_loss of [20, 0] and itself, target 1, is 1, not 0, in float16",
        kValues,
        {at::kHalf}}},
      {{"nn.GaussianNLLLoss/*"},
       {"gaussian_nll_loss of 300, target 0, variance 2, is inf, not 22500, in float16",
        kValues,
        {at::kHalf}}},
      {{"nn.LPPool?d/*"},
       {"lp_pool with p=2 of [300, 0] is inf, not 300, in float16", kValues, {at::kHalf}}},
  };
  return kFaults;
}

}  // namespace

std::vector<KnownIssue> KnownIssuesOf(const std::string& name) {
  std::vector<KnownIssue> issues;
  for (const Fault& fault : Faults()) {
    const auto matches = [&](const std::string& pattern) { return Matches(pattern, name); };
    if (std::pair(TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR) <= fault.until &&
        std::ranges::any_of(fault.cases, matches)) {
      issues.push_back(fault.issue);
    }
  }
  return issues;
}

}  // namespace gradgate::catalog
