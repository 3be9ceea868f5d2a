#include "server/web/run_cache.h"

#include <algorithm>

#include "report/phrases.h"
#include "server/web/reading.h"

namespace gradgate {
namespace {

constexpr size_t kRunsKept = 4;

// Clearing a repeated field would keep its memory.
template <typename Field>
void Free(Field* field) {
  Field().Swap(field);
}

template <typename Field>
void Prepend(Field* earlier, Field* later) {
  for (auto& element : *later) earlier->Add(std::move(element));
  later->Swap(earlier);
}

// Adds the next page of results to `run`, and takes its summary from that page.
void Append(v1::Run& page, v1::Run& run) {
  for (v1::Result& result : *page.mutable_results()) {
    if (!Noteworthy(result)) Free(result.mutable_checks());
    for (v1::Timing& timing : *result.mutable_timings()) Free(timing.mutable_sample_seconds());
    std::string().swap(*result.mutable_tensors());
  }
  if (!page.has_spec()) page.mutable_spec()->Swap(run.mutable_spec());
  Prepend(run.mutable_results(), page.mutable_results());
  Prepend(run.mutable_comparisons(), page.mutable_comparisons());
  Prepend(run.mutable_verdict_changes(), page.mutable_verdict_changes());
  run.Swap(&page);
}

}  // namespace

absl::Status RunCache::With(const std::string& id,
                            const std::function<void(const v1::Run&)>& visit) {
  const absl::MutexLock lock(mutex_);
  v1::Run run;
  if (const auto kept = std::ranges::find(runs_, id, &v1::Run::id); kept != runs_.end()) {
    run = std::move(*kept);
    runs_.erase(kept);
  }
  RETURN_IF_ERROR(
      ReadResults(database_, id, run.results_size(), [&](v1::Run& page) { Append(page, run); }));
  visit(run);
  // If `id` was only a prefix, the cache may still have an older copy under the full id.
  runs_.remove_if([&](const v1::Run& kept) { return kept.id() == run.id(); });
  runs_.push_front(std::move(run));
  if (runs_.size() > kRunsKept) runs_.pop_back();
  return absl::OkStatus();
}

}  // namespace gradgate
