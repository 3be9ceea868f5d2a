// Where one of a case's points is.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "engine/runner/profiles.h"

namespace gradgate {

struct Location {
  Sizes sizes;
  const Profile* profile = nullptr;
  // The size that is being swept, if it is just one.
  std::string swept;

  // " at cols=4 rows=8 with exact zeros".
  std::string Text() const {
    std::string text = absl::StrJoin(sizes, " ", absl::PairFormatter("="));
    if (!text.empty()) text = " at " + text;
    return profile != nullptr ? absl::StrCat(text, " with ", profile->name) : text;
  }
};

}  // namespace gradgate
