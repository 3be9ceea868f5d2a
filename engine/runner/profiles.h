// Other values for an instance's inputs, where ordinary draws seldom go.
#pragma once

#include <array>

#include "engine/boundary/subject.h"
#include "engine/numeric/vector.h"

namespace gradgate {

struct Profile {
  const char* name;
  // Whether it changes this input.
  bool (*applies)(const Input&);
  // Rewrites the input's values, given as a flat vector.
  void (*rewrite)(const Input&, const numeric::Vector&, numeric::Random&);
  bool wide = false;
  bool changes_parameters = false;
};

extern const std::array<Profile, 6> kProfiles;

// Returns whether any input changed.
bool Apply(Framework& framework, const Profile& profile, Instance& instance,
           numeric::Random& random);

}  // namespace gradgate
