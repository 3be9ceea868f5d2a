// The backward formulas of embedding, padding and views.
#include "engine/catalog/backward_case.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;
using X = const Tensor&;
using O = const BackwardCase&;

Instance Embedding(Builder& b, O o) {
  const Slot table = Matrix(b, o, "weight"),
             indices = b.Constant("input", b.Integers({2, 4}, table->size(0)));
  return b.FinishBackward(
      [=] { return CallAten("embedding", {*table, *indices}); },
      [=](X g) {
        return CallAten("embedding_dense_backward",
                        {g, *indices, table->size(0), o.lookup.padding.value_or(-1),
                         o.lookup.scale_by_frequency});
      },
      [=](X g) { return ref::EmbeddingBackward(g, *indices, table->size(0), o.lookup); });
}

Entry Pad(int64_t dims, ref::Border border) {
  const bool reflect = border == ref::Border::kReflect;
  const std::string name = Named(reflect ? "reflection_pad" : "replication_pad", dims);
  const auto build = [=](Builder& b, O o) {
    Ints amounts = {o.flag ? -1 : 3, 2, 1, 2, 0, 1};
    amounts.resize(2 * dims);
    const Slot x = b.Images(dims);
    return b.FinishBackward(
        [=] { return CallAten("pad", {*x, amounts, reflect ? "reflect" : "replicate"}); },
        [=](X g) { return CallAten(py::Name(name + "_backward"), {g, *x, amounts}); },
        [=](X g) { return ref::PadBackward(g, amounts, border); });
  };
  return Formula(name, build, {{"default", {}}, {"crop", {.flag = true}}}, ImageSizes(dims),
                 kRealAndComplex);
}

}  // namespace

Entries IndexingBackwards() {
  const Rows<BackwardCase> dims = {{"default", {}}, {"first_dim", {.dim = 0}}};
  const auto view = [&](const char* name, auto build) {
    return Formula(name, build, dims, VectorSizes(), kRealAndComplex);
  };
  return {
      Formula("embedding_dense", Embedding,
              {{"default", {}},
               {"padding_idx", {.lookup = {.padding = 1}}},
               {"scale_grad_by_freq", {.lookup = {.scale_by_frequency = true}}}}),
      Pad(1, ref::Border::kReflect),
      Pad(2, ref::Border::kReflect),
      Pad(3, ref::Border::kReflect),
      Pad(1, ref::Border::kReplicate),
      Pad(2, ref::Border::kReplicate),
      Pad(3, ref::Border::kReplicate),
      view("slice",
           Unary([](X x, O o) { return CallAten("slice", {x, o.dim, 1, 5, 2}); },
                 [](X g, X x, O o) {
                   return CallAten("slice_backward", {g, x.sizes(), o.dim, 1, 5, 2});
                 },
                 [](X g, X x, O o) { return ref::SliceBackward(g, x.size(o.dim), o.dim, 1, 2); })),
      view("select",
           Unary(
               [](X x, O o) { return x.select(o.dim, -1); },
               [](X g, X x, O o) { return CallAten("select_backward", {g, x.sizes(), o.dim, -1}); },
               [](X g, X x, O o) { return ref::SelectBackward(g, x.size(o.dim), o.dim, -1); })),
      view("unfold",
           Unary([](X x, O o) { return x.Call("unfold", {o.dim, 3, 2}); },
                 [](X g, X x, O o) {
                   return CallAten("unfold_backward", {g, x.sizes(), o.dim, 3, 2});
                 },
                 [](X g, X x, O o) { return ref::UnfoldBackward(g, x.size(o.dim), o.dim, 2); })),
      Formula("diagonal",
              Unary([](X x, O o) { return x.Call("diagonal", {o.flag ? -1 : 2}); },
                    [](X g, X x, O o) {
                      return CallAten("diagonal_backward", {g, x.sizes(), o.flag ? -1 : 2, 0, 1});
                    },
                    [](X g, X x, O o) {
                      return ref::DiagonalBackward(g, x.size(0), x.size(1), o.flag ? -1 : 2);
                    }),
              {{"default", {}}, {"below", {.flag = true}}}, VectorSizes(), kRealAndComplex),
  };
}

}  // namespace gradgate::catalog
