// A catalogue entry: an operator's names, its sizes, and a row of options for each case.
// Making an entry calls no Python. Only a recipe's function does, when its case is built.
#pragma once

#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "engine/catalog/builder.h"

namespace gradgate::catalog {

template <typename Options>
struct Row {
  std::string name;
  Options options;
  Form form = kBatch;
  // If not empty, building or calling the module must raise an error that contains this. Where
  // releases word it differently, `|` separates the alternatives.
  std::string error;
};

template <typename Options>
using Rows = std::vector<Row<Options>>;

// A row, with its options bound.
using Recipe = Row<std::function<Instance(Builder&)>>;

enum Dtypes {
  // The four real types. To refuse one is an error.
  kReal,
  kRealAndComplex,
  // Any that forward accepts, where that depends on the device.
  kAccepted,
};

struct Entry {
  // The subjects are nn.<module> and decomp.<decomposition>. Either may be empty.
  std::string module;
  std::string decomposition;
  std::vector<NamedSize> sizes;
  // The first is swept over the sizes. The others keep to the sizes' own values.
  std::vector<Recipe> cases;
  Dtypes dtypes = kReal;
  // What comes before `module` in its subject's name.
  std::string prefix = "nn.";
  // How many of the first cases are timed.
  size_t timed = 1;
};

using Entries = std::vector<Entry>;

Entries Concatenated(std::initializer_list<Entries> parts);

// Away from 0 and 1, where logarithms have no derivative.
inline constexpr Bounds kProbabilities = {1.0 / 64, 63.0 / 64};
// For variances, rates and class weights.
inline constexpr Bounds kPositive = {0.25, 2};

std::string NameOf(Form form);

// A case for each row, and for the first row in each of `forms`.
template <typename Options, typename Build>
std::vector<Recipe> Cases(const Build& build, Rows<Options> rows,
                          std::initializer_list<Form> forms = {}) {
  for (const Form form : forms) rows.push_back({NameOf(form), rows.front().options, form});
  std::vector<Recipe> recipes;
  recipes.reserve(rows.size());
  for (const auto& [name, options, form, error] : rows)
    recipes.push_back({name, [build = auto(build), o = options](Builder& b) { return build(b, o); },
                       form, error});
  return recipes;
}

template <typename Options>
Rows<Options> Join(Rows<Options> rows, const std::type_identity_t<Rows<Options>>& more) {
  for (const Row<Options>& row : more) rows.push_back(row);
  return rows;
}

// `stem` and then 1d, 2d or 3d.
std::string Named(const std::string& stem, int64_t dims);

// `batch` and `features`.
std::vector<NamedSize> VectorSizes();
// Those that Builder::Images reads. Kernels are tiled along `width`, so it is the one that is
// swept.
std::vector<NamedSize> ImageSizes(int64_t dims);

// Rows give a value for each of depth, height and width, or one for all. This keeps the last
// `dims`.
Ints Last(int64_t dims, const Ints& values);

// One for each family, in the file of its name.
Entries ActivationBackwards();
Entries Activations();
Entries Attention();
Entries ClassLosses();
Entries Convolutions();
Entries Dropouts();
Entries ElementwiseLosses();
Entries Embeddings();
Entries Indexing();
Entries IndexingBackwards();
Entries Linear();
Entries LossBackwards();
Entries NormBackwards();
Entries Norms();
Entries Padding();
Entries Pooling();
Entries Recurrent();
Entries RnnFamily();
Entries Sampling();
Entries Transformers();

}  // namespace gradgate::catalog
