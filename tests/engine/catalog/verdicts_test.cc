// That the checks fail the catalogue's cases when they are wrong, and that known issues excuse
// only their own faults.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "engine/catalog/with_backward.h"
#include "engine/pytorch/torch_framework.h"
#include "engine/runner/check_case.h"
#include "tests/engine/catalog/cases.h"
#include "tests/engine/catalog/interpreter.h"

namespace gradgate {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

v1::Result Check(Case checked, v1::Check check) {
  CheckRequest request{.setting = SettingFor(checked)};
  request.options.add_checks(check);
  checked.sizes.clear();
  v1::Result result;
  CheckCase(PyTorch(), checked, request, result);
  return result;
}

// Two cases of a subject with the same shapes, which differ in one option.
struct Alteration {
  std::string subject, one, other;
};

TEST(Catalog, AnOptionAlteredOnOneSideFailsForward) {
  const std::vector<Alteration> alterations = {
      {"nn.ELU", "default", "alpha"},
      {"nn.GELU", "default", "tanh"},
      {"nn.Softplus", "beta", "threshold"},
      {"nn.Softmax", "default", "first_dim"},
      {"nn.HuberLoss", "default", "delta"},
      {"nn.MultiMarginLoss", "default", "squared"},
      {"nn.CrossEntropyLoss", "ignore_index", "label_smoothing"},
      {"nn.CTCLoss", "default", "sum"},
      {"nn.BatchNorm2d", "default", "momentum"},
      {"nn.InstanceNorm1d", "running_stats", "eps"},
      {"nn.LayerNorm", "default", "eps"},
      {"nn.GroupNorm", "default", "groups"},
      {"nn.RMSNorm", "default", "eps"},
      {"nn.LocalResponseNorm", "default", "even_size"},
      {"nn.AvgPool2d", "padding", "padding_not_counted"},
      {"nn.MaxPool1d", "default", "padded_ceil_mode"},
      {"nn.LPPool2d", "power", "default"},
      {"nn.ConstantPad2d", "default", "value"},
      {"nn.Conv2d", "reflect", "circular"},
      {"nn.Embedding", "default", "max_norm"},
      {"nn.EmbeddingBag", "default", "sum"},
      {"nn.Dropout", "nothing", "everything"},
      {"nn.Upsample", "nearest2d_size", "nearest2d_exact"},
      {"nn.Upsample", "bicubic2d_size", "bicubic2d_align_corners"},
      {"nn.MultiheadAttention", "default", "dropout"},
      {"nn.TransformerDecoderLayer", "default", "gelu"},
      {"nn.TransformerEncoderLayer", "default", "norm_first"},
      {"nn.TransformerEncoderLayer", "fused", "fused_gelu"},
      {"nn.TransformerEncoderLayer", "fused", "fused_norm_first"},
      {"decomp.addmm", "default", "beta_alpha"},
      {"decomp.baddbmm", "default", "zero_beta"},
      {"decomp.addmv", "default", "beta_alpha"},
      {"decomp.index_add", "default", "alpha"},
      {"decomp.rrelu", "default", "range"},
      {"decomp.pad_sequence", "default", "left"},
      {"nn.RNNCell", "default", "relu"},
      {"nn.GRU", "layers", "dropout"},
      {"nn.LSTM", "default", "packed"},
      {"decomp.affine_grid", "default", "align_corners"},
      {"decomp.grid_sampler_2d", "border", "reflection"},
      {"decomp.scaled_dot_product_attention", "default", "scale"},
      {"decomp.gelu_backward", "default", "tanh"},
      {"decomp.native_layer_norm_backward", "default", "eps"},
  };
  for (const auto& [subject, one, other] : alterations) {
    SCOPED_TRACE(absl::StrCat(subject, ": ", one, " against ", other));
    const Case& own = Cases().at(absl::StrCat(subject, "/", one));
    const Case& altered = Cases().at(absl::StrCat(subject, "/", other));
    EXPECT_EQ(Check(own, v1::CHECK_FORWARD).verdict(), v1::VERDICT_PASS);
    Case crossed = own;
    crossed.build = [&](const Setting& setting) {
      Instance instance = own.build(setting);
      instance.reference = altered.build(setting).reference;
      return instance;
    };
    const v1::Result result = Check(crossed, v1::CHECK_FORWARD);
    EXPECT_EQ(result.verdict(), v1::VERDICT_FAIL);
    EXPECT_THAT(result.checks(0).message(), ::testing::ContainsRegex(" is .* ± "));
  }
}

TensorFunction OnTensors(const Function& function) {
  return [=](const Tensors& arguments) { return Unwrap(function(Wrap(arguments))); };
}

TEST(Catalog, FiniteDifferencesCatchTheWrongBackwardFormula) {
  Case crossed = Cases().at("decomp.gelu_backward/as_backward");
  EXPECT_EQ(Check(crossed, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_PASS);
  crossed.build = [own = crossed.build](const Setting& setting) {
    Instance instance = own(setting);
    instance.function = Wrap(catalog::WithBackward(
        OnTensors(instance.reference),
        OnTensors(Cases().at("decomp.gelu_backward/tanh").build(setting).function)));
    return instance;
  };
  EXPECT_EQ(Check(crossed, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_FAIL);
}

TEST(Catalog, AWrongFusedKernelFailsForward) {
  const Case& fused = Cases().at("nn.TransformerEncoderLayer/fused");
  EXPECT_EQ(Check(fused, v1::CHECK_FORWARD).verdict(), v1::VERDICT_PASS);
  const Patch wrong("torch._transformer_encoder_layer_fwd",
                    "lambda *a, kernel=torch._transformer_encoder_layer_fwd: kernel(*a) * 1.001");
  EXPECT_EQ(Check(fused, v1::CHECK_FORWARD).verdict(), v1::VERDICT_FAIL);
}

TEST(Catalog, ARefusalMustHaveOneOfItsMessages) {
  const Case& refused = Cases().at("nn.MaxPool2d/large_kernel");
  EXPECT_EQ(Check(refused, v1::CHECK_ERRORS).verdict(), v1::VERDICT_PASS);
  const Patch other("torch.nn.MaxPool2d.forward", "lambda self, x: x.view(-1, 7, 11)");
  EXPECT_EQ(Check(refused, v1::CHECK_ERRORS).verdict(), v1::VERDICT_FAIL);
}

TEST(Catalog, AMissingModuleOrOptionIsASkipThatNamesIt) {
  const Patch older("torch.nn.LayerNorm.__init__", "lambda self, shape, eps, affine: None");
  const v1::Result option = Check(Cases().at("nn.LayerNorm/no_bias"), v1::CHECK_FORWARD);
  EXPECT_EQ(option.verdict(), v1::VERDICT_SKIPPED);
  EXPECT_THAT(option.message(), HasSubstr("has no option `bias` of torch.nn.LayerNorm"));

  const py::Object kept = RunPython("mish = torch.nn.Mish; del torch.nn.Mish");
  const v1::Result module = Check(Cases().at("nn.Mish/default"), v1::CHECK_FORWARD);
  py::Import("torch.nn").SetAttr("Mish", kept.Item("mish"));
  EXPECT_EQ(module.verdict(), v1::VERDICT_SKIPPED);
  EXPECT_THAT(module.message(), HasSubstr("has no torch.nn.Mish"));
}

// With the reproductions run anew.
v1::Result CheckAnew(const std::string& name, v1::Check check) {
  return Check(NewCases().at(name), check);
}

constexpr char kShrink[] = "nn.Hardshrink/zero_lambda",
               kShrinkForward[] = "torch.nn.Hardshrink.forward";

TEST(KnownIssues, OneAppliesWhileItsReproductionShowsTheFault) {
  const v1::Result result = CheckAnew(kShrink, v1::CHECK_GRADIENT);
  EXPECT_EQ(result.verdict(), v1::VERDICT_KNOWN_ISSUE);
  EXPECT_THAT(result.message(), HasSubstr("has slope 0 at 0"));
}

TEST(KnownIssues, OneIsNotMentionedOnceItsFaultIsFixed) {
  const Patch fixed(kShrinkForward, "lambda self, x: x.clone()");
  const v1::Result result = CheckAnew(kShrink, v1::CHECK_GRADIENT);
  EXPECT_EQ(result.verdict(), v1::VERDICT_PASS);
  EXPECT_THAT(result.message(), IsEmpty());
}

TEST(KnownIssues, TheSameSymptomFailsOnceTheReproductionNoLongerShowsIt) {
  const Patch fixed_for_vectors(kShrinkForward,
                                "lambda self, x: x.clone() if x.dim() == 1 else x.hardshrink(0)");
  EXPECT_EQ(CheckAnew(kShrink, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_FAIL);
}

TEST(KnownIssues, ADifferentFaultAtALaterPointOfTheSameCheckFails) {
  const Patch steep(kShrinkForward,
                    "lambda self, x: x.hardshrink(0) + (x - x.detach()) * (x > 50)");
  const v1::Result result = CheckAnew(kShrink, v1::CHECK_GRADIENT);
  EXPECT_EQ(result.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(result.checks(0).profile(), "large values");
}

TEST(KnownIssues, AnOverflowDoesNotExcuseAFiniteError) {
  const std::string name = "nn.SoftMarginLoss/default";
  EXPECT_EQ(CheckAnew(name, v1::CHECK_FORWARD).verdict(), v1::VERDICT_KNOWN_ISSUE);
  const Patch scaled("torch.nn.SoftMarginLoss.forward",
                     "lambda self, x, y: 1.01 * torch.nn.functional.soft_margin_loss(x, y)");
  EXPECT_EQ(CheckAnew(name, v1::CHECK_FORWARD).verdict(), v1::VERDICT_FAIL);
}

// This fault shows at every point, so only its reproduction can tell another one from it.
TEST(KnownIssues, AFaultThatChangesTheKnownWrongResultFails) {
  const std::string name = "nn.CTCLoss/leaf";
  EXPECT_EQ(CheckAnew(name, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_KNOWN_ISSUE);
  const Patch steep("torch.nn.CTCLoss.forward",
                    "lambda self, x, *rest, own=torch.nn.CTCLoss.forward: own(self, x + (x - "
                    "x.detach()) / 100, *rest)");
  EXPECT_EQ(CheckAnew(name, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_FAIL);
}

TEST(KnownIssues, AllReproduceOnThePinnedPyTorchExceptThoseOfOlderReleases) {
  std::set<std::string> fixed;
  for (const auto& [name, one] : Cases()) {
    for (const KnownIssue& issue : one.known_issues) {
      ASSERT_TRUE(issue.explains) << name;
      if (!issue.reproduces()) fixed.insert(name.substr(0, name.find('/')));
    }
  }
  EXPECT_THAT(fixed, UnorderedElementsAre("decomp.embedding_bag", "nn.EmbeddingBag",
                                          "nn.ReplicationPad2d", "nn.ReplicationPad3d"));
}

}  // namespace
}  // namespace gradgate
