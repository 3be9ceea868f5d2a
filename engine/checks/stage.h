// Builds the points of one case in one setting, and runs checks at them. Not thread-safe.
#pragma once

#include "engine/checks/checks.h"
#include "engine/checks/profiles.h"

namespace gradgate {

// Where a point is.
struct Place {
  Sizes sizes;
  const Profile* profile = nullptr;
  Probe probe = Probe::kDeclared;
};

class Stage {
 public:
  Stage(const Case& built, Setting setting, bool exhaustive, bool check_captured);

  const Setting& setting() const { return setting_; }
  const Ledger& ledger() const { return ledger_; }

  // Throws BuildRaised.
  Instance Build(const Setting& setting) const;

  // Throws BuildRaised or ForwardRaised if the case refuses the sizes.
  Point PointAt(const Sizes& sizes, Probe probe);
  // At other values than `base`, if the profile has any. Throws ForwardRaised if they are refused.
  static std::optional<Point> WithProfile(Point& base, const Profile& profile);

  // What the subject raises in the course of the check becomes its finding.
  static Finding Run(const CheckEntry& check, Point& point);

 private:
  Evaluator::Options EvaluatorOptions();

  const Case& case_;
  const Setting setting_;
  const bool exhaustive_;
  const bool check_captured_;
  Ledger ledger_;
};

}  // namespace gradgate
