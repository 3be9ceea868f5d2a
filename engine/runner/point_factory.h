// Builds the points of one case in one setting. Not thread-safe.
#pragma once

#include "engine/checks/checks.h"
#include "engine/runner/profiles.h"
#include "engine/runner/size_sweep.h"

namespace gradgate {

class PointFactory {
 public:
  // `built` must outlive this, and this must outlive its points.
  PointFactory(Framework& framework, const Case& built, Setting setting, bool check_captured);

  const Setting& setting() const { return setting_; }
  CallCounts& counts() { return counts_; }

  // Throws BuildRaised or ForwardRaised if the case refuses the sizes.
  Point PointAt(const Sizes& sizes, Probe probe);
  // Whether the case has a reference that takes these sizes.
  bool ReferenceWorksAt(const Sizes& sizes);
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
  const std::shared_ptr<TwinSource::Observed> observed_ = std::make_shared<TwinSource::Observed>();
};

// The work is that of a second forward and backward, so that what a subject does only once for each
// size, such as tuning or compiling, is not counted.
Cost CostOf(Point& point, bool count_work);

}  // namespace gradgate
