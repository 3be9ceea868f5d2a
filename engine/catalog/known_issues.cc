#include "engine/catalog/known_issues.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "common/selector.h"
#include "engine/boundary/errors.h"
#include "engine/catalog/module.h"
#include "engine/catalog/reproductions.h"
#include "proto/run.pb.h"

namespace gradgate::catalog {
namespace {

using Failure = const v1::CheckResult&;
using Symptom = std::function<bool(Failure)>;

// Finite differences measure a slope of 1 at least this well.
constexpr double kSlopeError = 1e-6;
// The value profiles give scores of up to a million, which float32 rounds by about this much.
constexpr double kScoreRounding = 0.1;

// The symptoms.

Symptom Raises(const char* phrase) {
  return [=](Failure failure) {
    return !failure.has_mismatch() && absl::StrContains(StripTraceback(failure.message()), phrase);
  };
}

bool AtExtremeValues(Failure failure) {
  return failure.has_mismatch() &&
         (failure.profile() == "large values" || failure.profile() == "wide magnitudes");
}

bool NotFinite(Failure failure) { return !std::isfinite(failure.mismatch().actual()); }

bool Overflows(Failure failure) { return AtExtremeValues(failure) && NotFinite(failure); }

bool GivesZero(Failure failure) {
  return failure.has_mismatch() && failure.mismatch().actual() == 0;
}

bool AtZeros(Failure failure) { return absl::StrContains(failure.profile(), "exact zero"); }

bool LosesUnitSlope(Failure failure) {
  const v1::Mismatch& entry = failure.mismatch();
  return AtZeros(failure) && entry.actual() == 0 && std::abs(entry.expected() - 1) < kSlopeError;
}

bool LosesSlopeOfWeight(Failure failure) {
  const v1::Mismatch& entry = failure.mismatch();
  return AtZeros(failure) && entry.input() == "weight" && entry.output() == "grad_input" &&
         !NotFinite(failure);
}

// The excess is a probability, divided by the mean's count.
bool ExceedsByProbability(Failure failure) {
  const double excess = failure.mismatch().actual() - failure.mismatch().expected();
  return excess > 0 && excess <= 1;
}

bool WrongButFinite(Failure failure) { return failure.has_mismatch() && !NotFinite(failure); }

Symptom WrongIn(const char* input) {
  return [=](Failure failure) {
    return WrongButFinite(failure) && failure.mismatch().input() == input;
  };
}

bool OffByRoundingOfScores(Failure failure) {
  return AtExtremeValues(failure) && !NotFinite(failure) && !failure.mismatch().input().empty() &&
         failure.error() < kScoreRounding;
}

// The output itself is wrong, not a derivative.
bool WrongOutput(Failure failure) {
  return failure.has_mismatch() && failure.mismatch().input().empty();
}

// Issues of which there are several.

// Only the large and wide value profiles reach an overflow, and not with every draw.
KnownIssue Overflow(std::string about, std::function<bool()> reproduces,
                    std::set<Dtype> dtypes = {}, Symptom symptom = Overflows) {
  return {.about = std::move(about),
          .checks = {"forward", "gradient", "precision", "forward-mode", "second-order",
                     "forward-over-forward"},
          .dtypes = std::move(dtypes),
          .elusive = true,
          .reproduces = std::move(reproduces),
          .explains = std::move(symptom)};
}

KnownIssue FlatShrink(const char* module) {
  return {.about = std::string(module) + " with lambd=0 is the identity, but has slope 0 at 0",
          .checks = {"gradient", "forward-mode"},
          .reproduces = [=] { return ShrinkIsFlatAtZero(module); },
          .explains = LosesUnitSlope};
}

KnownIssue NestedJvp(const char* module, Symptom symptom,
                     std::optional<bool> training = std::nullopt) {
  return {.about =
              std::string(module) +
              " of [1, 0, 3]: the JVP of the JVP of output 0 along [1, 0, 0] is 0.0954, not 0.1104",
          .checks = {"forward-over-forward"},
          .training = training,
          .reproduces = [=] { return NormHasWrongNestedJvp(module); },
          .explains = std::move(symptom)};
}

KnownIssue UnwrittenSum(const char* module, const Ints& labels) {
  return {.about = std::string(module) + " of a [0, 3] input: the sum is unwritten memory, not 0",
          .checks = {"forward", "layout", "purity", "precision"},
          .devices = {"cpu"},
          .reproduces = [=] { return EmptySumIsUnwritten(module, labels); },
          .explains = WrongOutput};
}

// A reproduction that raises an error of its own does not show the fault.
std::function<bool()> Cached(std::function<bool()> reproduces) {
  return [reproduces = std::move(reproduces), shown = std::make_shared<std::optional<bool>>()] {
    if (shown->has_value()) return **shown;
    const GradMode recording(true);
    const WarningsIgnored quiet;
    try {
      return shown->emplace(reproduces());
    } catch (const py::Error&) {
      return shown->emplace(false);
    }
  };
}

}  // namespace

std::vector<KnownIssues::Fault> KnownIssues::Table() {
  const Symptom in_input = WrongIn("input");
  return {
      {{"nn.Hardshrink/zero_lambda"}, FlatShrink("Hardshrink")},
      {{"nn.Softshrink/zero_lambda"}, FlatShrink("Softshrink")},
      {{"nn.CTCLoss/leaf"},
       {.about =
            "ctc_loss's gradient assumes a log_softmax before it: with log_probs [2, 1, 3] all "
            "log(1/3) and target [1], the sum's gradient at [0, 0, 2] is 1/3, not 0",
        .checks = {"gradient"},
        .reproduces = CtcGradientAddsProbabilities,
        .explains = ExceedsByProbability}},
      {{"nn.LayerNorm/*"}, NestedJvp("LayerNorm", in_input), {"*/empty_batch"}},
      // The fused kernels have no forward mode.
      {{"nn.Transformer*", "rnn.lstm_layernorm/native"},
       NestedJvp("LayerNorm", WrongButFinite),
       {"*/fused*"}},
      // With running statistics, eval mode takes no moments of the input.
      {{"nn.BatchNorm?d/no_running_stats"}, NestedJvp("BatchNorm1d", in_input)},
      {{"nn.BatchNorm?d/*"},
       NestedJvp("BatchNorm1d", in_input, true),
       {"*/empty_batch", "*/no_running_stats"}},
      {{"nn.InstanceNorm?d/*"},
       NestedJvp("InstanceNorm1d", in_input),
       {"*/running_stats", "*/momentum", "*/eps"}},
      {{"nn.InstanceNorm?d/running_stats", "nn.InstanceNorm?d/momentum", "nn.InstanceNorm?d/eps"},
       NestedJvp("InstanceNorm1d", in_input, true)},
      {{"nn.Mish/*"},
       {.about = "mish's second derivative is NaN, not 0, at 100 in float32 and at 800 in float64",
        .checks = {"second-order", "forward-over-forward"},
        .elusive = true,
        .reproduces = MishSecondDerivativeOverflows,
        .explains = Overflows}},
      {{"nn.PReLU/*"},
       {.about = "prelu's gradient at 0 is its weight, but double backward says that it does not "
                 "depend on the weight",
        .checks = {"second-order"},
        .elusive = true,
        .reproduces = PreluGradientIgnoresWeightAtZero,
        .explains = LosesSlopeOfWeight}},
      {{"nn.LinearCrossEntropyLoss/chunked", "nn.LinearCrossEntropyLoss/chunked_sum"},
       {.about = "with options, LinearCrossEntropyLoss's second derivative is 0: with weights [0, "
                 "1], input 0 and target 0 it should be 1/4",
        .checks = {"second-order"},
        .reproduces = ChunkedLossHasNoSecondDerivative,
        .explains = GivesZero}},
      {{"nn.LinearCrossEntropyLoss/chunked_no_reduction"},
       {.about = "with options and no reduction, LinearCrossEntropyLoss's backward raises under "
                 "create_graph",
        .checks = {"second-order"},
        .reproduces = UnreducedChunkedLossRefusesCreateGraph,
        .explains = Raises(kChunkedLossError)}},
      {{"nn.Embedding/empty_batch"},
       {.about = "embedding's double backward raises when there are no indices",
        .checks = {"second-order"},
        .reproduces = EmptyEmbeddingRefusesDoubleBackward,
        .explains = Raises(kEmptyEmbeddingError)}},
      {{"nn.MaxPool3d/no_batch"},
       {.about = "max_pool3d of a [2, 4, 4, 4] input: backward raises on a channels-last upstream "
                 "gradient",
        .checks = {"layout"},
        .devices = {"cpu"},
        .reproduces = MaxPoolRefusesChannelsLastGradient,
        .explains = Raises(kMaxPoolLayoutError)}},
      {{"nn.NLLLoss/images*"},
       {.about = "nll_loss of a transposed [2, 3, 4, 5] input: backward raises \"grad_input must "
                 "be contiguous\"",
        .checks = {"layout"},
        .devices = {"cpu"},
        .reproduces = NllRefusesTransposedImages,
        .explains = Raises(kNllLayoutError)}},
      {{"nn.MultiMarginLoss/empty_batch"}, UnwrittenSum("MultiMarginLoss", {0})},
      {{"nn.MultiLabelMarginLoss/empty_batch"}, UnwrittenSum("MultiLabelMarginLoss", {0, 3})},
      {{"nn.TransformerEncoderLayer/fused_mask"},
       {.about = "in inference, TransformerEncoderLayer takes a float src_mask as a boolean one: a "
                 "mask of ones gives NaN, though it should change nothing",
        .reproduces = FusedLayerTakesMaskAsBoolean,
        .explains = NotFinite}},
      {{"nn.Transformer*/mask", "nn.Transformer*/fused_mask"},
       {.about = "with a float mask and large scores, scaled_dot_product_attention's backward "
                 "recomputes other weights than forward used: in float32, 16 weights of 1 add up "
                 "to 15.95",
        .checks = {"gradient", "precision"},
        .dtypes = {Dtype::kFloat32},
        .devices = {"cpu"},
        .elusive = true,
        .reproduces = MaskedAttentionLosesItsWeights,
        .explains = OffByRoundingOfScores}},
      {{"nn.SoftMarginLoss/*"},
       Overflow("soft_margin_loss with target 1 is inf, and its gradient NaN, at -100 in float32 "
                "and at -800 in float64",
                SoftMarginOverflows),
       {"*/bounded*", "*/empty_batch"}},
      {{"nn.Sigmoid/*"},
       Overflow("sigmoid is NaN, not 0, at -800+1j", ComplexSigmoidOverflows,
                {Dtype::kComplex64, Dtype::kComplex128})},
      // A norm that overflows makes the cosine 0, so the loss is wrong but finite.
      {{"nn.CosineEmbeddingLoss/*"},
       Overflow("cosine_embedding_loss of [20, 0] and itself, target 1, is 1, not 0, in float16",
                HalfCosineLossOverflows, {Dtype::kFloat16}, AtExtremeValues)},
      {{"nn.GaussianNLLLoss/*"},
       Overflow("gaussian_nll_loss of 300, target 0, variance 2, is inf, not 22500, in float16",
                HalfGaussianLossOverflows, {Dtype::kFloat16})},
      {{"nn.LPPool?d/*"},
       Overflow("lp_pool with p=2 of [300, 0] is inf, not 300, in float16", HalfLpPoolOverflows,
                {Dtype::kFloat16})},
      // The decomposition is compared with the operator.
      {{"nn.EmbeddingBag/scale_grad_by_freq", "decomp.embedding_bag/scale_grad_by_freq"},
       {.about = "embedding_bag of [0, 0, 1], summed, with scale_grad_by_freq: row 1's gradient is "
                 "1/2, not 1",
        .checks = {"gradient", "precision"},
        .devices = {"cpu"},
        .elusive = true,
        .reproduces = EmbeddingBagMiscountsUses,
        .explains = WrongIn("weight")}},
      {{"nn.ReplicationPad[23]d/overcropped"},
       {.about = "replication padding by (-2, -1) of width 2 is refused only when the output is "
                 "allocated",
        .checks = {"errors"},
        .reproduces = OvercroppingFailsToAllocate,
        .explains = Raises(kOvercroppingError)}},
  };
}

KnownIssues::KnownIssues() : faults_(Table()) {
  for (Fault& fault : faults_) fault.issue.reproduces = Cached(std::move(fault.issue.reproduces));
}

std::vector<KnownIssue> KnownIssues::Of(const std::string& name) const {
  const auto matches = [&](const std::string& pattern) { return Matches(pattern, name); };
  std::vector<KnownIssue> issues;
  for (const Fault& fault : faults_) {
    if (std::ranges::any_of(fault.cases, matches) && std::ranges::none_of(fault.except, matches)) {
      issues.push_back(fault.issue);
    }
  }
  return issues;
}

}  // namespace gradgate::catalog
