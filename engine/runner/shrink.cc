#include "engine/runner/shrink.h"

#include "absl/strings/str_cat.h"
#include "engine/runner/size_sweep.h"

namespace gradgate {

Shrunk Shrink(Sizes failing, const std::vector<NamedSize>& free,
              const std::function<std::optional<bool>(const Sizes&)>& fails) {
  Shrunk shrunk;
  for (const NamedSize& size : free) {
    int64_t& smallest = failing[size.name];
    int64_t cleared = size.least - 1;
    bool cleared_passes = false;
    const auto attempt = [&](int64_t value) {
      Sizes sizes = failing;
      sizes[size.name] = value;
      const std::optional<bool> failed = fails(sizes);
      if (failed.value_or(false)) {
        smallest = value;
      } else {
        cleared = value;
        cleared_passes = failed.has_value();
      }
    };
    for (const int64_t value : kSweptSizes) {
      if (value > cleared && value < smallest) attempt(value);
    }
    // Most faults begin just past a power of two, which this then confirms in one step.
    if (smallest - cleared > 2) attempt(smallest - 1);
    while (smallest - cleared > 1) attempt(cleared + (smallest - cleared) / 2);
    if (cleared_passes) shrunk.passing.push_back(absl::StrCat(size.name, "=", cleared));
  }
  shrunk.sizes = std::move(failing);
  return shrunk;
}

}  // namespace gradgate
