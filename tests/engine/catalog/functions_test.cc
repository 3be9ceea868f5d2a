// What the functions that the catalogue builds call, and what they return.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "absl/strings/str_split.h"
#include "engine/pytorch/torch_array.h"
#include "tests/engine/catalog/cases.h"
#include "tests/engine/catalog/interpreter.h"

namespace gradgate {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Not;

using Names = std::set<std::string>;

// Calls `function` inside a Python context manager.
void CallWithin(const py::Object& context, const Function& function, const Arrays& arguments) {
  context.Method("__enter__");
  function(arguments);
  context.Method("__exit__", {std::nullopt, std::nullopt, std::nullopt});
}

TEST(Catalog, ListingCallsNoPython) {
  // Any use of Python without the GIL ends the process.
  const py::GilReleased released;
  EXPECT_GT(NewCases().size(), 2000);
}

TEST(Catalog, BackwardFormulasRoundSixteenBitsOnce) {
  for (const char* name : {"gelu", "mish", "glu", "binary_cross_entropy", "nll_loss", "weight_norm",
                           "native_batch_norm", "embedding_dense", "replication_pad2d"}) {
    const Instance instance =
        Build(std::string("decomp.") + name + "_backward/default", Dtype::kBFloat16);
    Tensors wide = Unwrap(ValuesOf(instance));
    for (Tensor& value : wide) {
      if (value.is_floating_point()) value = value.to(Dtype::kFloat32);
    }
    const Tensor narrow = Unwrap(instance.function(ValuesOf(instance)).front());
    ASSERT_EQ(narrow.dtype(), Dtype::kBFloat16) << name;
    const Tensor rounded = Unwrap(instance.function(Wrap(wide)).front()).to(Dtype::kBFloat16);
    EXPECT_TRUE(narrow.Method("equal", {rounded}).AsBool()) << name;
  }
}

// The functions of PyTorch that a function calls itself, without those that they call in turn.
Names DirectCalls(const Function& function, const Arrays& arguments) {
  static const auto& recorder_class = *new py::Object(RunPython(R"(
class Recorder(torch.overrides.TorchFunctionMode):
    def __init__(self):
        self.names = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names.add(function.__name__)
        return function(*args, **(kwargs or {}))
)")
                                                          .Item("Recorder"));
  const py::Object recorder = recorder_class();
  CallWithin(recorder, function, arguments);
  Names names;
  for (const py::Object& name : recorder.Attr("names").Items()) names.insert(name.AsString());
  // These read a tensor's shape and type.
  for (const char* query : {"__get__", "dim", "numel", "size"}) names.erase(query);
  return names;
}

TEST(Catalog, EveryModulesReferenceCallsOnlyPrimitives) {
  const Names primitives = absl::StrSplit(
      "abs add clamp clamp_min div erfc exp expm1 floor floor_divide log log1p mul neg pow "
      "reciprocal remainder round sqrt square sub "
      "eq ge gt le lt ne logical_and logical_not where "
      "amax any argmax argsort cumsum sum "
      "gather index_add index_copy index_select masked_select take "
      "cat chunk expand expand_as flatten flip movedim narrow permute reshape reshape_as select "
      "squeeze stack t transpose unbind unflatten unsqueeze view "
      "arange bernoulli_ clone detach new_empty new_ones new_zeros to uniform_",
      ' ');
  std::map<std::string, std::string> others;
  int references = 0;
  for (const auto& [name, one] : Cases()) {
    if (!name.starts_with("nn.") || !one.errors.empty()) continue;
    const Instance instance = one.build(SettingFor(one));
    ASSERT_TRUE(instance.reference) << name;
    const Names called = DirectCalls(instance.reference, ValuesOf(instance));
    references += called.empty() ? 0 : 1;
    for (const std::string& op : called) {
      if (!primitives.contains(op)) others.emplace(op, name);
    }
  }
  EXPECT_THAT(others, IsEmpty());
  EXPECT_GT(references, 900);
}

// Every operator that a case's function runs, when its inputs require grad.
Names OperatorsOf(const std::string& name) {
  const Instance instance = Build(name);
  const Arrays values = ValuesOf(instance);
  for (size_t i = 0; i < values.size(); ++i) {
    if (instance.inputs[i].differentiable) values[i]->RequireGrad();
  }
  const py::Object profile = py::Import("torch.autograd.profiler", "profile")();
  CallWithin(profile, instance.function, values);
  Names names;
  for (const py::Object& event : profile.Attr("function_events").Items())
    names.insert(event.Attr("name").AsString());
  return names;
}

TEST(Catalog, TheFusedCasesRunTheFusedKernels) {
  const std::string attention = "aten::_native_multi_head_attention",
                    layer = "aten::_transformer_encoder_layer_fwd";
  int fused = 0;
  for (const auto& [name, one] : Cases()) {
    if (!name.starts_with("nn.") || !one.name.starts_with("fused")) continue;
    ++fused;
    const bool encodes =
        !name.starts_with("nn.MultiheadAttention") && !name.starts_with("nn.TransformerDecoder");
    EXPECT_THAT(OperatorsOf(name), Contains(encodes ? layer : attention)) << name;
  }
  EXPECT_GE(fused, 15);
  EXPECT_THAT(OperatorsOf("nn.TransformerEncoder/fused_key_padding_mask"),
              Contains("aten::_nested_tensor_from_mask"));
  EXPECT_THAT(OperatorsOf("nn.TransformerEncoderLayer/batch_first"), Not(Contains(layer)));
}

TEST(Catalog, ALazyModuleMakesItsOwnParameters) {
  EXPECT_THAT(Build("nn.LazyConv1d/groups").inputs.at(1).value->sizes(), ElementsAre(4, 2, 3));
  const Instance first_call = Build("nn.LazyConv1d/first_call");
  const Patch broken("torch.nn.LazyConv1d.initialize_parameters", "lambda self, x: None");
  EXPECT_THROW(Build("nn.LazyConv1d/groups"), py::Error);
  EXPECT_THROW(first_call.function(ValuesOf(first_call)), py::Error);
}

TEST(Catalog, PyTorchsAdviceIsNotShown) {
  for (const char* name :
       {"nn.MSELoss/broadcast", "nn.KLDivLoss/default", "nn.Transformer/default"}) {
    CallWithin(py::Import("warnings", "catch_warnings")({}, {{"action", "error"}}),
               [&](const Arrays&) {
                 const Instance instance = Build(name);
                 EXPECT_NO_THROW(instance.function(ValuesOf(instance))) << name;
                 // Other code's warnings still are.
                 EXPECT_THROW(RunPython("import warnings; warnings.warn('advice')"), py::Error);
                 return Arrays();
               },
               {});
  }
}

}  // namespace
}  // namespace gradgate
