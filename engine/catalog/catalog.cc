#include "engine/catalog/catalog.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "engine/catalog/entry.h"
#include "engine/catalog/known_issues.h"

namespace gradgate {
namespace {

using catalog::Entry;
using catalog::Side;

// A decomposition has no tiles, so the small sizes, at which dimensions degenerate, are enough.
constexpr int64_t kLargestDecomposed = 3;

std::vector<Dtype> DtypesOf(catalog::Dtypes dtypes, Side side) {
  if (dtypes == catalog::kAccepted && side == Side::kNative) return {};
  std::vector<Dtype> types = {Dtype::kFloat64, Dtype::kFloat32, Dtype::kBFloat16, Dtype::kFloat16};
  if (dtypes == catalog::kRealAndComplex)
    types.insert(types.end(), {Dtype::kComplex128, Dtype::kComplex64});
  return types;
}

Subject SubjectOf(const Entry& entry, Side side, const catalog::KnownIssues& known) {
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
                    const catalog::WarningsIgnored quiet;
                    catalog::Builder builder(setting, form, side);
                    return build(builder);
                  },
              .dtypes = DtypesOf(entry.dtypes, side),
              .errors = absl::StrSplit(recipe.error, '|', absl::SkipEmpty()),
              .checks_constructor = true,
              .may_be_empty = recipe.form == catalog::kEmptyBatch,
              .known_issues = known.Of(subject.name + "/" + recipe.name),
              .timed = subject.cases.size() < entry.timed};
    subject.cases.push_back(std::move(made));
    for (NamedSize& size : sizes) size.least = size.most = size.value;
  }
  return subject;
}

}  // namespace

std::vector<Subject> Catalog() {
  const catalog::KnownIssues known;
  std::vector<Subject> all;
  for (const auto family : {catalog::ActivationBackwards,
                            catalog::Activations,
                            catalog::Attention,
                            catalog::ClassLosses,
                            catalog::Convolutions,
                            catalog::Dropouts,
                            catalog::ElementwiseLosses,
                            catalog::Embeddings,
                            catalog::Indexing,
                            catalog::IndexingBackwards,
                            catalog::Linear,
                            catalog::LossBackwards,
                            catalog::NormBackwards,
                            catalog::Norms,
                            catalog::Padding,
                            catalog::Pooling,
                            catalog::Recurrent,
                            catalog::RnnFamily,
                            catalog::Sampling,
                            catalog::Transformers}) {
    for (const Entry& entry : family()) {
      if (!entry.module.empty()) all.push_back(SubjectOf(entry, Side::kNative, known));
      if (!entry.decomposition.empty())
        all.push_back(SubjectOf(entry, Side::kDecomposition, known));
    }
  }
  return all;
}

}  // namespace gradgate
