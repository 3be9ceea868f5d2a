// Builds the points of one case in one setting. Not thread-safe.
#pragma once

#include "engine/checks/checks.h"
#include "engine/runner/profiles.h"

namespace gradgate {

class PointFactory {
 public:
  // `built` must outlive this, and this must outlive its points.
  PointFactory(Framework& framework, const Case& built, Setting setting, bool check_captured);

  const Setting& setting() const { return setting_; }
  const CallCounts& counts() const { return counts_; }

  // Throws BuildRaised or ForwardRaised if the case refuses the sizes.
  Point PointAt(const Sizes& sizes, Probe probe, bool tiny = false);
  // At other values than `base`, if the profile has any. Throws ForwardRaised if they are refused.
  static std::optional<Point> WithProfile(Point& base, const Profile& profile);

 private:
  std::unique_ptr<Evaluator> Bound(Instance instance);
  TwinSource TwinsOf(const Setting& setting);

  Framework& framework_;
  const Case& case_;
  const Setting setting_;
  const bool check_captured_;
  CallCounts counts_;
};

}  // namespace gradgate
