// Any dispatcher operator as a subject.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/boundary/subject.h"

namespace gradgate {

// `name` is as in aten::gelu or aten::add.Tensor. With no overload named, takes the first whose
// schema fits `inputs`.
absl::StatusOr<Subject> OperatorSubject(const std::string& name,
                                        const std::vector<std::string>& inputs);

}  // namespace gradgate
