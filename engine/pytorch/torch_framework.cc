#include "engine/pytorch/torch_framework.h"

#include "engine/numeric/vector.h"
#include "engine/pytorch/entered.h"
#include "engine/pytorch/torch_array.h"

namespace gradgate {
namespace {

// Below this many elements, a copy is quicker than finding out who holds the memory.
constexpr int64_t kLeastTaken = 1 << 14;

const py::Object& Autograd(py::Name name) { return py::Import("gradgate._autograd", name); }
const py::Object& Generators(py::Name name) { return py::Import("gradgate._generators", name); }

const py::Object& Twins(py::Name name) { return py::Import("gradgate._twins", name); }

// Returns `runner(work)`. What `work` throws does not pass through Python, and so keeps its type.
py::Object RunIn(const py::Object& runner, const std::function<void()>& work) {
  std::exception_ptr thrown;
  py::Object result = runner({py::Function([&](const py::Objects&) {
    try {
      work();
    } catch (...) {
      thrown = std::current_exception();
    }
    return py::Object();
  })});
  if (thrown) std::rethrow_exception(thrown);
  return result;
}

struct GradScope final : Scope, GradMode {
  using GradMode::GradMode;
};

class TorchFramework final : public Framework {
 public:
  bool HasDevice(const Device& device) override {
    return device.is_cpu() ||
           (device.is_cuda() && py::Import("torch.cuda", "is_available")().AsBool());
  }

  ArrayPtr NewArray(const ArrayType& type, const Ints& sizes, const Ints& strides,
                    const std::function<void(double*)>& fill) override {
    Ints real_sizes = sizes;
    if (IsComplex(type.dtype)) real_sizes.push_back(2);
    Tensor values = EmptyFloat64(real_sizes);
    auto* data = values.data<double>();
    numeric::AdviseHugePages(data, ElementCount(real_sizes));
    fill(data);
    if (IsComplex(type.dtype)) values = Tensor(Torch("view_as_complex")({values})).detach();
    if (!strides.empty()) {
      values = Tensor(Torch("empty_strided")({sizes, strides},
                                             {{"dtype", type.dtype}, {"device", type.device}}))
                   .copy_(values);
    } else if (!type.device.is_cpu()) {
      values = values.to(type.device, type.dtype);
    } else if (type.dtype != Dtype::kFloat64) {
      values = values.to(type.dtype);
    }
    return Wrap(std::move(values), type, sizes);
  }

  std::shared_ptr<double[]> TakeValues(ArrayPtr& array) override {
    if (array->numel() < kLeastTaken || array->dtype() != Dtype::kFloat64) return nullptr;
    auto* data = static_cast<double*>(HostElements(array));
    if (data == nullptr) return nullptr;
    // This frees the graph, which may hold the memory too.
    array = Wrap(Unwrap(array).detach());
    if (!py::Import("gradgate._private", "owns_memory_alone")({Unwrap(array)}).AsBool())
      return nullptr;
    return {std::const_pointer_cast<Array>(array), data};
  }

  std::string Serialize(const std::map<std::string, ArrayPtr>& arrays) override {
    const py::Object tensors = py::Dict();
    for (const auto& [name, array] : arrays)
      tensors.SetItem(name, Unwrap(array).detach().to(Device()));
    const py::Object file = py::Import("io", "BytesIO")();
    Torch("save")({tensors, file});
    return file.Method("getvalue").AsBytes();
  }

  Arrays PullBack(const Arrays& outputs, const Arrays& cotangents, const Arrays& inputs,
                  Backward backward) override {
    return Wrap(TensorsOf(Autograd("pull_back")({Unwrap(outputs), Unwrap(cotangents),
                                                 Unwrap(inputs), backward != Backward::kFree,
                                                 backward == Backward::kDifferentiable})));
  }

  Arrays PullBackIntoLeaves(const Arrays& outputs, const Arrays& cotangents, const Arrays& leaves,
                            Backward backward) override {
    return Wrap(TensorsOf(Autograd("pull_back_into_leaves")(
        {Unwrap(outputs), Unwrap(cotangents), Unwrap(leaves), backward != Backward::kFree})));
  }

  ArrayPtr DropGradient(const ArrayPtr& array) override {
    return Wrap(Tensor(py::Import("gradgate._private", "drop_gradient")({Unwrap(array)})));
  }

  Pushed PushForward(const Function& function, const Arrays& inputs, const Arrays& tangents,
                     bool nestable) override {
    const Entered level(Autograd("ForwardMode")({nestable}));
    const Arrays duals =
        Wrap(TensorsOf(level.manager().Method("duals", {Unwrap(inputs), Unwrap(tangents)})));
    const py::Objects parts = level.manager().Method("split", {Unwrap(function(duals))}).Items();
    return {Wrap(TensorsOf(parts[0])), Wrap(TensorsOf(parts[1]))};
  }

  uint64_t NextNodeNumber() override {
    return py::Import("gradgate._private", "next_node_number")().AsInt();
  }

  GraphFacts InspectGraph(const Arrays& outputs, uint64_t first_node) override {
    const py::Object facts =
        py::Import("gradgate._graph", "inspect")({Unwrap(outputs), first_node});
    return {.leaves = Wrap(TensorsOf(facts.Attr("leaves"))),
            .custom_leaves = Wrap(TensorsOf(facts.Attr("custom_leaves"))),
            .uses_older = facts.Attr("uses_older").AsBool(),
            .refuses_backward = facts.Attr("refuses_backward").AsBool(),
            .may_cast = facts.Attr("may_cast").AsBool(),
            .reentrant = facts.Attr("reentrant").AsBool(),
            .scripted = facts.Attr("scripted").AsBool()};
  }

  WorkCount CountWork(const std::function<void()>& work) override {
    const Ints counts = RunIn(py::Import("gradgate._work", "count"), work).AsInts();
    return {counts.at(0), counts.at(1), counts.at(2), counts.at(3)};
  }

  InnerTypes ObserveTypes(const std::function<void()>& work) override {
    const py::Object found = RunIn(Twins("observe"), work), autocast = found.Attr("autocast");
    InnerTypes types{.float32 = found.Attr("float32").AsBool()};
    if (autocast.defined()) types.autocast = autocast.AsDtype();
    if (found.Attr("has_constants").AsBool())
      types.same_constants = [found] {
        return std::make_unique<Entered>(found.Method("same_constants"));
      };
    return types;
  }

  // A seed of 2^63 or more reaches Python as a negative number, which PyTorch reads back as it was.
  void Seed(const Device& device, uint64_t seed) override {
    Torch("default_generator").Method("manual_seed", {seed});
    if (!device.is_cpu()) Generators("of_device")({device}).Method("manual_seed", {seed});
  }

  bool DrewSinceSeed(const Device& device, uint64_t seed) override {
    const py::Object& drew = Generators("drew_since_seed");
    return drew({Torch("default_generator"), seed}).AsBool() ||
           (!device.is_cpu() && drew({Generators("of_device")({device}), seed}).AsBool());
  }

  std::unique_ptr<Scope> SetGradMode(bool enabled) override {
    return std::make_unique<GradScope>(enabled);
  }

  std::unique_ptr<Scope> FillNewMemory() override {
    return std::make_unique<Entered>(py::Import("gradgate._private", "new_memory_filled")());
  }

  std::unique_ptr<Scope> DrawNarrowly(Dtype wide, Dtype narrow) override {
    return std::make_unique<Entered>(
        Generators("drawn_narrowly")({RealType(wide), RealType(narrow)}));
  }

  std::unique_ptr<Scope> WidenInside() override {
    return std::make_unique<Entered>(Twins("widened")());
  }

  std::unique_ptr<Scope> RoundEachOperator(double roundoff, int64_t longest_chain,
                                           uint64_t seed) override {
    return std::make_unique<Entered>(Twins("rounded")({roundoff, longest_chain, seed}));
  }

  std::unique_ptr<Scope> ScaleNarrowDraws(double factor) override {
    return std::make_unique<Entered>(Generators("ScaledDraws")({factor}));
  }
};

}  // namespace

Framework& PyTorch() {
  static TorchFramework framework;
  return framework;
}

}  // namespace gradgate
