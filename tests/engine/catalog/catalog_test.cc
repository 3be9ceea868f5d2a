// That the references can tell right from wrong, and owe nothing to the operators they judge.
#include "engine/catalog/catalog.h"

#include <ATen/record_function.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "engine/catalog/with_backward.h"
#include "engine/checks/check_case.h"

namespace gradgate {
namespace {

using ::testing::IsEmpty;

// By names such as `nn.LSTM/packed`.
const std::map<std::string, Case>& Cases() {
  static const auto kCases = [] {
    std::map<std::string, Case> cases;
    for (const Subject& subject : Catalog()) {
      for (const Case& one : subject.cases) {
        const std::string name = subject.name + "/" + one.name;
        EXPECT_TRUE(cases.emplace(name, one).second) << name << " is there twice";
      }
    }
    return cases;
  }();
  return kCases;
}

Setting SettingFor(const Case& chosen, at::ScalarType dtype = at::kDouble) {
  Setting setting{.dtype = dtype};
  for (const NamedSize& size : chosen.sizes) setting.sizes[size.name] = size.value;
  return setting;
}

v1::Result Check(Case checked, v1::Check check) {
  CheckRequest request{.setting = SettingFor(checked)};
  request.options.add_checks(check);
  checked.sizes.clear();
  v1::Result result;
  CheckCase(checked, request, result);
  return result;
}

Tensors ValuesOf(const Instance& instance) {
  Tensors values;
  for (const Input& input : instance.inputs) values.push_back(input.value.clone());
  return values;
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
    EXPECT_TRUE(result.checks(0).has_mismatch()) << result.checks(0).message();
  }
}

TEST(Catalog, FiniteDifferencesCatchTheWrongBackwardFormula) {
  Case crossed = Cases().at("decomp.gelu_backward/as_backward");
  EXPECT_EQ(Check(crossed, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_PASS);
  crossed.build = [own = crossed.build](const Setting& setting) {
    Instance instance = own(setting);
    instance.function = catalog::WithBackward(
        instance.reference, Cases().at("decomp.gelu_backward/tanh").build(setting).function);
    return instance;
  };
  EXPECT_EQ(Check(crossed, v1::CHECK_GRADIENT).verdict(), v1::VERDICT_FAIL);
}

TEST(Catalog, BackwardFormulasRoundSixteenBitsOnce) {
  for (const char* name : {"gelu", "mish", "glu", "binary_cross_entropy", "nll_loss", "weight_norm",
                           "native_batch_norm", "embedding_dense", "replication_pad2d"}) {
    const Case& formula = Cases().at(std::string("decomp.") + name + "_backward/default");
    const Instance instance = formula.build(SettingFor(formula, at::kBFloat16));
    Tensors wide = ValuesOf(instance);
    for (at::Tensor& value : wide) {
      if (value.is_floating_point()) value = value.to(at::kFloat);
    }
    const at::Tensor narrow = instance.function(ValuesOf(instance)).front();
    ASSERT_EQ(narrow.scalar_type(), at::kBFloat16) << name;
    EXPECT_TRUE(narrow.equal(instance.function(wide).front().to(at::kBFloat16))) << name;
  }
}

// The operators that a function calls itself, without those that they call in turn.
std::set<std::string> OperatorsOf(const Function& function, const Tensors& arguments) {
  static std::set<std::string> called;
  static int depth = 0;
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(
      [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
        if (depth++ == 0) called.insert(call.name());
        return nullptr;
      },
      [](const at::RecordFunction&, at::ObserverContext*) { --depth; }));
  function(arguments);
  at::removeCallback(handle);
  return std::exchange(called, {});
}

TEST(Catalog, EveryModulesReferenceCallsOnlyPrimitives) {
  const std::set<std::string> primitives = absl::StrSplit(
      "abs add add_ clamp clamp_min div erfc exp expm1 floor floor_divide log log1p mul neg pow "
      "reciprocal remainder round sqrt square sub sub_ "
      "eq ge gt le lt ne logical_and logical_not where "
      "amax any argmax argsort cumsum sum "
      "gather index_add index_copy index_select masked_select take "
      "cat chunk expand expand_as flatten movedim narrow permute real reshape reshape_as select "
      "squeeze stack t transpose unbind unflatten unsqueeze view view_as "
      "arange bernoulli_ clone detach empty_like fill_ new_ones new_zeros to",
      ' ');
  std::map<std::string, std::string> others;
  int references = 0;
  for (const auto& [name, one] : Cases()) {
    if (!name.starts_with("nn.") || one.error) continue;
    const Instance instance = one.build(SettingFor(one));
    ASSERT_TRUE(instance.reference) << name;
    const std::set<std::string> called = OperatorsOf(instance.reference, ValuesOf(instance));
    references += called.empty() ? 0 : 1;
    for (const std::string& op : called) {
      if (!primitives.contains(op.substr(op.find("::") + 2))) others.emplace(op, name);
    }
  }
  EXPECT_THAT(others, IsEmpty());
  EXPECT_GT(references, 900);
}

}  // namespace
}  // namespace gradgate
