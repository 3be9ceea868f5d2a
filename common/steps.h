// A run as a list of steps: a suite has many steps, and any other run is a single step.
// Also the matching of a step's filters and labels. Pure functions.
#pragma once

#include <algorithm>
#include <string>

#include "proto/run.pb.h"

namespace gradgate {

inline constexpr int kMaxSteps = 1000;

inline int StepCount(const v1::RunSpec& spec) { return std::max(1, spec.steps_size()); }

// The step's own selectors, matrix and options. Its files and labels are `spec`'s.
const v1::RunSpec& StepOf(const v1::RunSpec& spec, int step);

// Whether `selector`, which may have wildcards, covers this case of this subject.
bool Selects(const std::string& selector, const std::string& subject, const std::string& case_name);

// Whether any of `selectors` does, or there are none.
bool AnySelects(const google::protobuf::RepeatedPtrField<std::string>& selectors,
                const std::string& subject, const std::string& case_name);

// Whether `values` holds `value`, or is empty, which means all.
template <typename Values, typename Value>
bool Admits(const Values& values, const Value& value) {
  return values.empty() || std::ranges::find(values, value) != values.end();
}

using LabelMap = google::protobuf::Map<std::string, std::string>;
bool HasLabels(const LabelMap& labels, const LabelMap& wanted);

// Whether a worker with these labels and this PyTorch may take a run that wants `wanted`. Unless
// the worker has its own label `torch`, that label matches a prefix of its build:
// 2, 2.11, 2.11.0+cu130.
bool Suits(const LabelMap& labels, const std::string& torch_build, const LabelMap& wanted);

// "branch=main rack=a".
std::string LabelsText(const LabelMap& labels);

}  // namespace gradgate
