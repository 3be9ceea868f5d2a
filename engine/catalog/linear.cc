// Linear layers and other products of matrices.
#include "kernels/reference/linear.h"

#include "engine/catalog/entry.h"

namespace gradgate::catalog {
namespace {

namespace ref = reference;

struct Dense {
  bool bias = true;
  // The input has this many features more than the module takes.
  int64_t surplus = 0;
};

Instance BuildLinear(Builder& b, const Dense& o) {
  const Module module("Linear", {b.size("in"), b.size("out"), o.bias});
  const Slot x = b.Input("input", b.Batched({b.size("in") + o.surplus}));
  const NamedSlots p = b.Parameters(module);
  b.MultiplyAdds(x->numel() * b.size("out"));
  return b.Finish([=] { return module.Forward({*x}); },
                  [=] { return ref::Linear(*x, p["weight"], p["bias"]); });
}

Instance Bilinear(Builder& b, const Dense& o) {
  const Module module("Bilinear", {b.size("in1"), b.size("in2"), b.size("out"), o.bias});
  const Slot first = b.Input("input1", b.Batched({b.size("in1") + o.surplus}));
  const Slot second = b.Input("input2", b.Batched({b.size("in2")}));
  const NamedSlots p = b.Parameters(module);
  return b.Finish([=] { return module.Forward({*first, *second}); },
                  [=] { return ref::Bilinear(*first, *second, p["weight"], p["bias"]); });
}

struct Product {
  Ints left, right;
};

Instance Matmul(Builder& b, const Product& o) {
  const Slot left = b.Input("left", o.left), right = b.Input("right", o.right);
  return b.Finish([=] { return left->matmul(*right); }, [=] { return ref::Matmul(*left, *right); });
}

struct Scaled {
  double beta = 1;
  double alpha = 1;
  // The term that is added has one element, or one row.
  bool broadcast = false;
};

// An operator that adds a product of these shapes, which has the shape `result`, to its input.
Entry AddProduct(py::Name name, const Product& shapes, const Ints& result) {
  const auto build = [=](Builder& b, const Scaled& o) {
    const Slot x =
        b.Input("input", o.broadcast ? Ints{result.size() > 1 ? result.back() : 1} : result);
    const Slot left = b.Input("left", shapes.left), right = b.Input("right", shapes.right);
    return b.Finish(
        [=] {
          return CallTorch(name, {*x, *left, *right}, {{"beta", o.beta}, {"alpha", o.alpha}});
        },
        [=] { return ref::AddProduct(*x, *left, *right, o.beta, o.alpha); });
  };
  return {"",
          name.text(),
          {},
          Cases<Scaled>(build, {{"default", {}},
                                {"beta_alpha", {0.5, -2}},
                                {"zero_beta", {.beta = 0}},
                                {"broadcast", {.broadcast = true}}}),
          kRealAndComplex};
}

// `mode` is cdist's compute_mode.
Instance Distance(Builder& b, const char* mode) {
  const Slot first = b.Input("x1", b.Batched({b.size("rows"), b.size("features")}));
  const Slot second = b.Input("x2", b.Batched({b.size("columns"), b.size("features")}));
  return b.Finish([=] { return CallTorch("cdist", {*first, *second}, {{"compute_mode", mode}}); },
                  [=] { return ref::EuclideanDistance(*first, *second); });
}

}  // namespace

Entries Linear() {
  const Rows<Dense> dense = {{"default", {}}, {"no_bias", {.bias = false}}};
  const auto forms = {kNoBatch, kEmptyBatch, kExtraDims};
  return {
      {"Linear",
       "linear",
       {{"batch", 3, 256, 1, 129}, {"in", 5, 1024, 1, 257}, {"out", 4, 1024, 1, 257}},
       Cases(
           BuildLinear,
           Join(dense, {{"wrong_features", {.surplus = 1}, kBatch, "shapes cannot be multiplied"}}),
           forms),
       kRealAndComplex},
      {"Bilinear",
       "bilinear",
       {{"batch", 3, 256, 1, 33},
        {"in1", 5, 128, 1, 33},
        {"in2", 2, 128, 1, 33},
        {"out", 4, 64, 1, 7}},
       Cases(
           Bilinear,
           Join(dense, {{"wrong_features", {.surplus = 1}, kBatch, "does not match weight size"}}),
           forms)},
      {"",
       "matmul",
       {},
       Cases<Product>(Matmul, {{"default", {{3, 5}, {5, 4}}},
                               {"dot", {{5}, {5}}},
                               {"matrix_vector", {{3, 5}, {5}}},
                               {"vector_matrix", {{5}, {2, 5, 4}}},
                               {"batches", {{2, 3, 5}, {2, 5, 4}}},
                               {"broadcast", {{2, 1, 3, 5}, {3, 5, 4}}}}),
       kRealAndComplex},
      AddProduct("addmm", {{3, 5}, {5, 4}}, {3, 4}),
      AddProduct("baddbmm", {{2, 3, 5}, {2, 5, 4}}, {2, 3, 4}),
      AddProduct("addmv", {{3, 5}, {5}}, {3}),
      {"",
       "euclidean_dist",
       {{"batch", 2}, {"rows", 3}, {"columns", 4}, {"features", 5}},
       Cases<const char*>(
           Distance,
           {{"default", "use_mm_for_euclid_dist"}, {"direct", "donot_use_mm_for_euclid_dist"}},
           {kNoBatch})},
  };
}

}  // namespace gradgate::catalog
