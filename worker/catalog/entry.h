// A catalogue entry: a module's name, how to build it from its options, its sizes, and a row a
// case.
#pragma once

#include <string>
#include <vector>

#include "worker/catalog/builder.h"

namespace gradgate::catalog {

template <typename Options>
struct Row {
  std::string name;
  Options options;
  // Building or calling the module so must raise an error that contains this.
  std::optional<std::string> error;
};

// The first row is swept over `sizes` and timed. The others keep to the sizes' own values.
template <typename Options>
Subject Entry(std::string name, Instance (*build)(Builder&, const Options&),
              std::vector<NamedSize> sizes, const std::vector<Row<Options>>& rows) {
  Subject subject{std::move(name)};
  for (const Row<Options>& row : rows) {
    subject.cases.push_back({.name = row.name,
                             .sizes = sizes,
                             .build =
                                 [build, options = row.options](const Setting& setting) {
                                   Builder builder(setting);
                                   return build(builder, options);
                                 },
                             .error = row.error,
                             .timed = subject.cases.empty()});
    for (NamedSize& size : sizes) size.least = size.most = size.value;
  }
  return subject;
}

}  // namespace gradgate::catalog
