// Runs the chosen checks over a case's points: the declared one, its value profiles and its swept
// sizes. The checks that run everywhere go over all points first, and the dearer ones follow.
//
// The declared point must get a verdict. Another that gets none is named in the coverage. Not
// thread-safe.
#pragma once

#include <functional>
#include <list>
#include <string>

#include "engine/boundary/errors.h"
#include "engine/runner/coverage.h"
#include "engine/runner/known_issues.h"
#include "engine/runner/point_factory.h"
#include "engine/runner/progress.h"
#include "engine/runner/size_sweep.h"
#include "proto/run.pb.h"

namespace gradgate {

class CaseRunner {
 public:
  struct Plan {
    std::vector<const CheckEntry*> checks;
    // Those that may be swept and shrunk.
    std::vector<NamedSize> free_sizes;
    // The runner sets `subsets`, `explain` and `is_known`. With `timing`, it checks the declared
    // point only.
    CheckOptions options;
    // Points that are known to exhaust memory.
    std::vector<Sizes> too_large;
    ProgressListener listener;
  };

  struct Outcome {
    v1::CheckResult result;
    std::map<std::string, ArrayPtr> tensors;
  };

  // Adds to `coverage`.
  CaseRunner(PointFactory& points, KnownIssues& known, Coverage& coverage, Plan plan);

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

    v1::CheckResult Result() const;
  };
  using Filter = std::function<bool(const CheckEntry&)>;

  // A small point that waits for the dearer checks.
  struct Waiting {
    Point point;
    Location location;
  };

  bool Wanted(const Filter& filter) const;
  // The check whose verdict a forward that raises or gives NaN decides. Null if there is none.
  Record* RecordFor(v1::Check preferred, v1::Check otherwise);
  void Announce(const std::string& what, const Location& location);
  v1::Result SoFar() const;

  void Visit(Point& point, const Location& location, const Filter& filter);
  void Note(Record& record, Finding finding, const Location& location, bool declared);
  void NoteNonFinite(Point& point, const Location& location);
  void NoteRefusal(const Raised& error, const Location& location, const Filter& filter);
  void VisitProfiles(Point& declared, const Filter& filter);
  void SweepSizes(Point& declared);
  SizeSweep::Reached VisitSizes(const SizeSweep::Step& step);
  std::optional<Cost> Measure(const Sizes& sizes, bool count_work);
  void RunDearerChecks(Point& declared);

  Finding RunCheck(const CheckEntry& check, Point& point, const Location& location, bool subsets,
                   bool explain);
  bool IsKnown(const CheckEntry& check, const Finding& failure, const Location& location);
  Finding RunAt(const CheckEntry& check, const Location& location, bool explain);
  void ShrinkFailure(Record& record);

  PointFactory& points_;
  KnownIssues& known_;
  Coverage& coverage_;
  const Plan plan_;
  ProgressReporter progress_;
  std::vector<Record> records_;
  std::list<Waiting> waiting_;
  // The parts of the plan that are not finished, in order.
  std::list<std::string> unfinished_;
  Cost declared_cost_;
  bool subsets_tried_ = false;
};

}  // namespace gradgate
