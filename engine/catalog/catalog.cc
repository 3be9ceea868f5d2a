#include "engine/catalog/catalog.h"

#include <algorithm>

#include "engine/catalog/entry.h"
#include "engine/catalog/known_issues.h"

namespace gradgate {
namespace {

using catalog::Entry;
using catalog::Side;

// A decomposition has no tiles, so the small sizes, at which dimensions degenerate, are enough.
constexpr int64_t kLargestDecomposed = 3;

std::vector<at::ScalarType> ScalarTypes(catalog::Dtypes dtypes, Side side) {
  if (dtypes == catalog::kAccepted && side == Side::kNative) return {};
  std::vector<at::ScalarType> types = {at::kDouble, at::kFloat, at::kBFloat16, at::kHalf};
  if (dtypes == catalog::kRealAndComplex)
    types.insert(types.end(), {at::kComplexDouble, at::kComplexFloat});
  return types;
}

Subject SubjectOf(const Entry& entry, Side side) {
  const bool native = side == Side::kNative;
  Subject subject{native ? entry.prefix + entry.module : "decomp." + entry.decomposition};
  std::vector<NamedSize> sizes = entry.sizes;
  for (NamedSize& size : sizes) {
    if (native) continue;
    size.most = std::min(size.most, std::max(size.value, kLargestDecomposed));
    size.production = 0;
  }
  for (const catalog::Recipe& recipe : entry.cases) {
    if (!native && !recipe.error.empty()) continue;
    Case made{.name = recipe.name,
              .sizes = sizes,
              .build =
                  [build = recipe.options, form = recipe.form, side](const Setting& setting) {
                    catalog::Builder builder(setting, form, side);
                    return build(builder);
                  },
              .dtypes = ScalarTypes(entry.dtypes, side),
              .known_issues = catalog::KnownIssuesOf(subject.name + "/" + recipe.name),
              .unavailable = native ? entry.unavailable : "",
              .timed = subject.cases.size() < entry.timed};
    if (!recipe.error.empty()) made.error = recipe.error;
    subject.cases.push_back(std::move(made));
    for (NamedSize& size : sizes) size.least = size.most = size.value;
  }
  return subject;
}

}  // namespace

std::vector<Subject> Catalog() {
  std::vector<Subject> all;
  for (const auto family :
       {catalog::Activations, catalog::Attention, catalog::Backwards, catalog::Convolutions,
        catalog::Linear, catalog::Losses, catalog::Norms, catalog::Padding, catalog::Pooling,
        catalog::Recurrent, catalog::RnnFamily, catalog::Sampling}) {
    for (const Entry& entry : family()) {
      if (!entry.module.empty()) all.push_back(SubjectOf(entry, Side::kNative));
      if (!entry.decomposition.empty()) all.push_back(SubjectOf(entry, Side::kDecomposition));
    }
  }
  return all;
}

}  // namespace gradgate
