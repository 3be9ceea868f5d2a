// index_add, index_copy and pad_sequence.
#include "kernels/reference/indexing.h"

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;

struct Placement {
  int64_t dim = -1;
  double alpha = 1;
  // Of slices in the source. Absent: two more than the input has, or one fewer if none may repeat.
  std::optional<int64_t> count;
};

auto Placing(bool add) {
  return [=](Builder& b, const Placement& o) {
    Ints shape = b.Batched({b.size("features")});
    const Slot x = b.Input("input", shape);
    int64_t& slices = o.dim < 0 ? shape.end()[o.dim] : shape[o.dim];
    const int64_t count = o.count.value_or(add ? slices + 2 : slices - 1);
    const Slot index = b.Constant(
        "index", add ? b.Integers({count}, slices) : b.Permutations({slices}).narrow(0, 0, count));
    slices = count;
    const Slot source = b.Input("source", shape);
    if (add) {
      return b.Finish(
          [=] { return x->Call("index_add", {o.dim, *index, *source}, {{"alpha", o.alpha}}); },
          [=] { return ref::IndexAdd(*x, o.dim, *index, *source, o.alpha); });
    }
    return b.Finish([=] { return x->Call("index_copy", {o.dim, *index, *source}); },
                    [=] { return ref::IndexCopy(*x, o.dim, *index, *source); });
  };
}

struct Ragged {
  bool batch_first = false;
  double value = 0;
  bool left = false;
};

Instance PadSequence(Builder& b, const Ragged& o) {
  std::vector<Slot> slots;
  for (const int64_t length : {2, 4, 1}) {
    slots.push_back(
        b.Input("sequence" + std::to_string(slots.size()), {length, b.size("features")}));
  }
  const auto sequences = [slots] {
    Tensors all;
    for (const Slot& slot : slots) all.push_back(*slot);
    return all;
  };
  return b.Finish(
      [=] {
        return Tensor(py::Import("torch.nn.utils.rnn", "pad_sequence")(
            {sequences(), o.batch_first, o.value, o.left ? "left" : "right"}));
      },
      [=] {
        const Tensor padded = ref::PadSequence(sequences(), o.value, o.left);
        return o.batch_first ? padded.transpose(0, 1) : padded;
      });
}

}  // namespace

Entries Indexing() {
  const Rows<Placement> rows = {
      {"default", {}}, {"first_dim", {.dim = 0}}, {"no_indices", {.count = 0}}};
  return {
      {"", "index_add", VectorSizes(),
       Cases(Placing(true), Join(rows, {{"alpha", {.alpha = -2}}}), {kNoBatch}), kRealAndComplex},
      {"", "index_copy", VectorSizes(), Cases(Placing(false), rows, {kNoBatch}), kRealAndComplex},
      {"",
       "pad_sequence",
       {{"features", 3}},
       Cases<Ragged>(PadSequence, {{"default", {}},
                                   {"batch_first", {.batch_first = true}},
                                   {"value", {.value = 2.5}},
                                   {"left", {.left = true}}}),
       kRealAndComplex},
  };
}

}  // namespace gradgate::catalog
