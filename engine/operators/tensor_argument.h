// A tensor as it is typed after --input:
//   8x64   scalar   8x64:0.1..2   8x64:0..   8x64:const   8:int:0..9   8x64:bool   [[1,2],[3,4]]
//   [0,1]:int
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "engine/pytorch/maker.h"

namespace gradgate {

struct TensorArgument {
  enum class Kind { kDifferentiable, kConstant, kInteger, kBoolean };

  static absl::StatusOr<TensorArgument> Parse(std::string_view text);

  // With `sizes` in place of `shape`, which only a drawn tensor allows.
  Input Make(std::string name, const std::vector<int64_t>& sizes, Maker& maker) const;

  Kind kind = Kind::kDifferentiable;
  std::vector<int64_t> shape;
  Bounds bounds;
  // In row-major order, if they were given.
  std::optional<std::vector<double>> values;
};

}  // namespace gradgate
