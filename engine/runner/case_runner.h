// Runs the chosen checks over a case's points: the declared one, its value profiles and its swept
// sizes. The declared point must get a verdict. Another that gets none is counted, and changes
// nothing. Not thread-safe.
#pragma once

#include <functional>
#include <string>

#include "absl/time/time.h"
#include "engine/runner/known_issues.h"
#include "engine/runner/point_factory.h"
#include "engine/runner/sizes.h"
#include "proto/run.pb.h"

namespace gradgate {

// Where a point is.
struct Location {
  Sizes sizes;
  const Profile* profile = nullptr;
};

class CaseRunner {
 public:
  struct Plan {
    std::vector<const CheckEntry*> checks;
    // Those that may be swept and shrunk.
    std::vector<NamedSize> free_sizes;
    // As in CheckOptions.
    bool exhaustive = false, thorough = false;
    // No extra point is begun after this.
    absl::Time deadline = absl::InfiniteFuture();
    // Told what is about to be done.
    std::function<void(const std::string&)> announce;
  };

  struct Outcome {
    v1::CheckResult result;
    std::map<std::string, ArrayPtr> tensors;
  };

  CaseRunner(PointFactory& points, KnownIssues& known, Plan plan);

  // One outcome for each check of the plan.
  std::vector<Outcome> Run(Point& declared);

 private:
  struct Record {
    const CheckEntry* check;
    Finding finding;
    Location location;
    v1::CheckResult counts;

    // The failure is a known issue.
    bool known = false;
    // No further point could change the verdict.
    bool settled = false;
  };
  using Filter = std::function<bool(const CheckEntry&)>;

  bool Wanted(const Filter& filter) const;
  void Announce(const CheckEntry& check, const Location& location) const;
  void Visit(Point& point, const Location& location, const Filter& filter);
  void VisitProfiles(Point& declared);
  // Returns the point's elements, or nothing if the case refuses the sizes.
  std::optional<int64_t> VisitSizes(const Sizes& sizes, bool odd);
  void Sweep(const NamedSize& size, int64_t declared_elements);
  void VisitOddSize(int64_t declared_elements);
  void CountUnjudged(const Filter& filter);
  Finding RunCheck(const CheckEntry& check, Point& point, const Location& location, bool subsets,
                   bool explain);
  bool IsKnown(const CheckEntry& check, const Finding& failure, const Location& location);
  Finding RunAt(const CheckEntry& check, const Location& location, bool explain);
  void ShrinkFailure(Record& record);

  PointFactory& points_;
  KnownIssues& known_;
  const Plan plan_;
  std::vector<Record> records_;
  bool subsets_tried_ = false;
};

}  // namespace gradgate
