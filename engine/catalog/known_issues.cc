#include "engine/catalog/known_issues.h"

#include <torch/version.h>

#include <algorithm>
#include <utility>

#include "common/selector.h"

namespace gradgate::catalog {
namespace {

struct Fault {
  // Patterns.
  std::vector<std::string> cases;
  KnownIssue issue;
  // Patterns of those among `cases` that do not have it.
  std::vector<std::string> spared;
  // The latest release that was seen to have it. In a later one it is a failure again.
  std::pair<int, int> until = {2, 14};
};

// Only the large and wide value profiles reach an overflow, and not with every draw.
KnownIssue Overflow(std::string about, std::set<at::ScalarType> dtypes = {}) {
  return {.about = std::move(about),
          .checks = {"forward", "gradient", "precision", "forward-mode", "second-order",
                     "forward-over-forward"},
          .dtypes = std::move(dtypes),
          .elusive = true};
}

const std::vector<Fault>& Faults() {
  constexpr const char* kNorms =
      "layer, batch and instance norm of [1, 0, 3]: the JVP of the JVP of output 0 along "
      "[1, 0, 0] is 0.0954, not 0.1104";
  static const std::vector<Fault> kFaults = {
      {{"nn.Hardshrink/zero_lambda", "nn.Softshrink/zero_lambda"},
       {"hardshrink and softshrink with lambd=0 are the identity, but have slope 0 at 0",
        {"gradient", "forward-mode"}}},
      {{"nn.CTCLoss/leaf"},
       {"ctc_loss's gradient assumes a log_softmax before it: with log_probs [2, 1, 3] all "
        "log(1/3) and target [1], the sum's gradient at [0, 0, 2] is 1/3, not 0",
        {"gradient"}}},
      {{"nn.LayerNorm/*", "nn.Transformer*", "nn.BatchNorm?d/no_running_stats",
        "nn.InstanceNorm?d/*", "rnn.lstm_layernorm/native"},
       {kNorms, {"forward-over-forward"}},
       {"*/empty_batch", "*/running_stats", "*/momentum", "nn.InstanceNorm?d/eps"}},
      // With running statistics, eval mode takes no moments of the input.
      {{"nn.BatchNorm?d/*", "nn.InstanceNorm?d/running_stats", "nn.InstanceNorm?d/momentum",
        "nn.InstanceNorm?d/eps"},
       {.about = kNorms, .checks = {"forward-over-forward"}, .training = true},
       {"*/empty_batch", "*/no_running_stats"}},
      {{"nn.Mish/*"},
       {.about = "mish's second derivative is NaN, not 0, at 100 in float32 and at 800 in float64",
        .checks = {"second-order", "forward-over-forward"},
        .elusive = true}},
      {{"nn.PReLU/*"},
       {.about = "prelu's gradient at 0 is its weight, but double backward says that it does not "
                 "depend on the weight",
        .checks = {"second-order"},
        .elusive = true}},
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
      {{"nn.MultiMarginLoss/empty_batch", "nn.MultiLabelMarginLoss/empty_batch"},
       {"multi_margin_loss and multilabel_margin_loss of a [0, 3] input: the sum is unwritten "
        "memory, not 0",
        {"forward", "layout", "purity", "precision"},
        {},
        {"cpu"}}},
      {{"nn.SoftMarginLoss/*"},
       Overflow("soft_margin_loss with target 1 is inf, and its gradient NaN, at -100 in float32 "
                "and at -800 in float64"),
       {"*/bounded*", "*/empty_batch"}},
      {{"nn.Sigmoid/*"},
       Overflow("sigmoid is NaN, not 0, at -800+1j", {at::kComplexFloat, at::kComplexDouble})},
      {{"nn.CosineEmbeddingLoss/*"},
       Overflow("cosine_embedding_loss of [20, 0] and itself, target 1, is 1, not 0, in float16",
                {at::kHalf})},
      {{"nn.GaussianNLLLoss/*"},
       Overflow("gaussian_nll_loss of 300, target 0, variance 2, is inf, not 22500, in float16",
                {at::kHalf})},
      {{"nn.LPPool?d/*"},
       Overflow("lp_pool with p=2 of [300, 0] is inf, not 300, in float16", {at::kHalf})},
      {.cases = {"nn.EmbeddingBag/scale_grad_by_freq"},
       .issue = {.about = "embedding_bag of [0, 0, 1], summed, with scale_grad_by_freq: row 1's "
                          "gradient is 1/2, not 1",
                 .checks = {"gradient", "precision"},
                 .devices = {"cpu"},
                 .elusive = true},
       .until = {2, 11}},
      {.cases = {"nn.ReplicationPad[23]d/overcropped"},
       .issue = {"replication padding by (-2, -1) of width 2 is refused only when the output is "
                 "allocated",
                 {"errors"}},
       .until = {2, 11}},
  };
  return kFaults;
}

}  // namespace

std::vector<KnownIssue> KnownIssuesOf(const std::string& name) {
  std::vector<KnownIssue> issues;
  for (const Fault& fault : Faults()) {
    const auto matches = [&](const std::string& pattern) { return Matches(pattern, name); };
    if (std::pair(TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR) <= fault.until &&
        std::ranges::any_of(fault.cases, matches) && std::ranges::none_of(fault.spared, matches)) {
      issues.push_back(fault.issue);
    }
  }
  return issues;
}

}  // namespace gradgate::catalog
