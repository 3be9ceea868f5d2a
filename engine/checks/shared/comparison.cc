#include "engine/checks/shared/comparison.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "engine/boundary/errors.h"
#include "engine/evaluation/flat.h"
#include "engine/numeric/resolution.h"

namespace gradgate {
namespace {

using numeric::Block;
using numeric::Direction;
using numeric::Vector;

// Nearby values are far enough to round differently, and no further: a fault may need these values.
constexpr double kNearbyRoundings = 16;

// Each element times 1 + size·r, for a uniform r in (−1, 1).
Vector Jittered(const Vector& vector, const numeric::Blocks& blocks, double size,
                numeric::Random& random) {
  const Vector along(vector.size());
  random.FillUniform(along.data(), along.size());
  for (int64_t i = 0; i < along.size(); ++i) {
    along[i] = std::isfinite(vector[i]) ? (2 * along[i] - 1) * vector[i] : 0;
  }
  return Shifted(blocks, vector, along, size);
}

numeric::Blocks Unbounded(numeric::Blocks blocks) {
  for (Block& block : blocks)
    std::tie(block.low, block.high) = std::pair(-numeric::kInfinity, numeric::kInfinity);
  return blocks;
}

// `vector`, rounded to the types of the subject's x, or of its y.
Vector RoundedX(const Evaluator& subject, const Vector& vector) {
  if (numeric::CoarsestEpsilon(subject.inputs()) == numeric::kFloat64Epsilon) return vector;
  const Signature& signature = subject.signature();
  return signature.FlattenX(signature.Varied(signature.Tangents(vector)));
}

Vector RoundedY(const Evaluator& subject, const Vector& vector) {
  if (numeric::CoarsestEpsilon(subject.outputs()) == numeric::kFloat64Epsilon) return vector;
  return subject.signature().FlattenY(subject.signature().Cotangents(vector));
}

}  // namespace

Comparison::Sample Comparison::SampleAt(Point& point, std::optional<Direction> direction,
                                        numeric::Random& random) {
  const Evaluator& subject = point.subject();
  Sample sample{subject.x(), direction};
  if (!direction) return sample;
  sample.w = direction == Direction::kReverse
                 ? RoundedY(subject, random.Signed(subject.y().size(), 1))
                 : RoundedX(subject, random.Signed(subject.x().size(), 1));
  return sample;
}

Comparison::Sample Comparison::SampleNear(Point& point, std::optional<Direction> direction,
                                          numeric::Random& random) {
  const Evaluator& subject = point.subject();
  Sample sample = SampleAt(point, direction, random);
  const double distance = kNearbyRoundings * numeric::CoarsestEpsilon(subject.inputs());
  sample.x = RoundedX(subject, Jittered(sample.x, subject.inputs(), distance, random));
  return sample;
}

Comparison::Comparison(Point& point, Evaluator& truth, Sample sample, uint64_t seed)
    : subject_(point.subject()),
      sample_(std::move(sample)),
      blocks_(DescribeBlocks()),
      truth_(Observe(truth, sample_)),
      bound_(numeric::ResolutionBound(point.epsilon(), subject_.instance().accuracy.relative)),
      rounding_(blocks_, truth_, SamplerOf(truth), RoundingModelOptions(point, truth), seed) {}

numeric::Blocks Comparison::DescribeBlocks() const {
  numeric::Blocks blocks = subject_.signature().results();
  if (!sample_.direction) return blocks;
  const bool reverse = sample_.direction == Direction::kReverse;
  const int64_t offset = TotalSize(blocks);
  for (Block block : reverse ? subject_.inputs() : subject_.outputs()) {
    block.begin += offset;
    block.end += offset;
    block.name = absl::StrCat(reverse ? "gradient of " : "tangent of ", block.name);
    blocks.push_back(std::move(block));
  }
  return blocks;
}

numeric::RoundingModel::Options Comparison::RoundingModelOptions(Point& point, Evaluator& truth) {
  const bool own = &truth == &subject_;
  // What the subject casts to float32 is no more exact than that.
  const double epsilon = std::max(
      point.epsilon(), (own || &truth == point.wide()) && point.exact() && point.widened_inside()
                           ? numeric::kFloat32Epsilon
                           : 0);
  numeric::RoundingModel::Options options{
      .epsilon = epsilon,
      .truth_epsilon = own ? epsilon : truth.SiteFor({}).epsilon(),
      .lenient = point.traits().probe != Probe::kDeclared || subject_.options().outputs.all,
      .saturated = point.traits().probe == Probe::kProfile};
  double value_scale = 1, derivative_scale = 0;
  for (const Block& block : subject_.inputs())
    options.longest_sum = std::max(options.longest_sum, block.size());
  for (const Block& block : blocks_) {
    options.longest_sum = std::max(options.longest_sum, block.size());
    double& scale = RangeOf(Part::kOutputs).contains(block.begin) ? value_scale : derivative_scale;
    scale = std::max(scale, Measure(truth_, block).rms);
  }
  const auto outputs = static_cast<double>(TotalSize(subject_.outputs()));
  for (size_t b = 0; b < blocks_.size(); ++b) {
    // A gradient sums over the outputs, or divides one among the inputs.
    const double share = sample_.direction == Direction::kReverse
                             ? outputs / std::max<double>(1, static_cast<double>(blocks_[b].size()))
                             : 1;
    // The rounding error of a saturated slope is multiplied by other inputs before it reaches a
    // weight: by one input in a layer, and by two in attention.
    double saturated = 0, largest = 1;
    for (size_t i = 0; options.saturated && i < subject_.inputs().size(); ++i) {
      const Block& other = subject_.inputs()[i];
      if (sample_.direction != Direction::kReverse ||
          subject_.signature().results().size() + i == b)
        continue;
      const double weight = std::min(1.0, outputs / static_cast<double>(other.size() + 1));
      const double size = weight * Measure(sample_.x, other).rms;
      saturated = std::max(saturated, size * largest);
      largest = std::max(largest, size);
    }
    options.terms.push_back(
        b < subject_.signature().results().size()
            ? value_scale
            : std::max({derivative_scale, saturated, std::min(share, std::sqrt(share)),
                        blocks_[b].format.tiny}));
  }
  if (sample_.direction == Direction::kReverse && !point.options().thorough && !point.exact()) {
    options.narrow_sums.resize(subject_.signature().results().size());
    options.narrow_sums.insert(options.narrow_sums.end(),
                               subject_.facts().summed_by_pytorch.begin(),
                               subject_.facts().summed_by_pytorch.end());
  }
  options.higher_order = subject_.options().outputs.all;
  options.repeat = sample_.repeat;
  if (&truth != &subject_) options.own = SamplerOf(subject_);
  options.accuracy = subject_.instance().accuracy.relative;
  options.negligible = subject_.instance().accuracy.absolute;
  options.rounded = [this, &point, &truth, plain = Vector()](uint64_t seed, double roundoff,
                                                             int64_t longest_chain) mutable {
    Evaluator* exact =
        truth.signature().narrowest_input() == Dtype::kFloat64 ? &truth : point.wide();
    if (exact == nullptr) return Vector();
    if (plain.size() == 0) plain = SamplerOf(*exact)(seed, 0);
    const auto rounding = subject_.framework().RoundEachOperator(roundoff, longest_chain, seed);
    const Vector rounded = SamplerOf(*exact)(seed, roundoff);
    return Vector::Generate(plain.size(), [&](int64_t k) { return rounded[k] - plain[k]; });
  };
  return options;
}

numeric::RoundingModel::Sampler Comparison::SamplerOf(Evaluator& evaluator) {
  return [this, &evaluator](uint64_t seed, double size) -> Vector {
    numeric::Random random(seed);
    Sample sample = sample_;
    sample.x = Jittered(sample.x, subject_.inputs(), size, random);
    if (sample.direction) {
      const bool reverse = sample.direction == Direction::kReverse;
      sample.w = Jittered(sample.w, Unbounded(reverse ? subject_.outputs() : subject_.inputs()),
                          size, random);
    }
    const auto scaled = subject_.framework().ScaleNarrowDraws(1 + size * random.Signed(1, 0.5)[0]);
    try {
      return Observe(evaluator, sample);
    } catch (const Raised&) {
      return {TotalSize(blocks_), std::numeric_limits<double>::quiet_NaN()};
    }
  };
}

Vector Comparison::Observe(Evaluator& evaluator, const Sample& sample) const {
  if (sample.direction == Direction::kForward) {
    const Pushed pushed = evaluator.PushForward(sample.x, sample.w);
    return Join(pushed.outputs, evaluator.signature().Tracked(pushed.tangents));
  }
  const Call call = evaluator.Forward(sample.x);
  Vector observed = Join(call.outputs, {});
  if (!sample.direction) return observed;
  // The outputs are copied first, since backward may use their memory.
  const Vector gradients = subject_.signature().FlattenX(
      evaluator.caller().PullBack(call, evaluator.signature().Cotangents(sample.w)));
  for (size_t b = 0; b < subject_.inputs().size(); ++b) {
    const Block& block = subject_.inputs()[b];
    if (HasOwnParameter(evaluator, subject_, b))
      std::fill_n(gradients.begin() + block.begin, block.size(), NAN);
  }
  std::ranges::copy(gradients, observed.begin() + RangeOf(Part::kDerivatives).begin);
  return observed;
}

Vector Comparison::Join(const Arrays& outputs, const Arrays& derivatives) const {
  if (!subject_.signature().SameShapes(outputs))
    throw ForwardRaised("the outputs' shapes changed from call to call");
  Arrays all = outputs;
  all.insert(all.end(), derivatives.begin(), derivatives.end());
  all.resize(blocks_.size());
  return Flatten(subject_.framework(), std::move(all), blocks_);
}

numeric::Range Comparison::RangeOf(Part part) const {
  const int64_t outputs = TotalSize(subject_.signature().results());
  return part == Part::kOutputs ? numeric::Range{0, outputs}
                                : numeric::Range{outputs, TotalSize(blocks_)};
}

bool Comparison::TruthOverflows() const {
  return std::ranges::any_of(blocks_, [&](const Block& block) {
    return Measure(truth_, block).largest > block.format.huge / 4;
  });
}

Finding Comparison::Compare(const Vector& observed, Part part, const std::string& ours,
                            const std::string& theirs) {
  const numeric::Range range = RangeOf(part);
  const std::optional<numeric::Deviation> deviation = rounding_.Compare(observed, range);
  if (!deviation) {
    if (range.size() > 0 && Measure(truth_, range).non_finite == range.size()) {
      return Finding::Inconclusive(
          absl::StrCat("no value is finite ", theirs, "; give the inputs bounds"));
    }
    return Finding::Pass(0, rounding_.Error(observed, range));
  }
  // A value that correctly overflows makes others infinite too.
  if (TruthOverflows()) return Finding::Skip("some true values are too large for this dtype");

  const Block& block = BlockAt(blocks_, deviation->position);
  const double difference = deviation->actual - deviation->expected;
  Finding finding = Finding::Fail(
      absl::StrFormat("%s is %s %s, but %s ± %.2g %s", ElementText(block, deviation->position),
                      NumberText(deviation->actual, difference), ours,
                      NumberText(deviation->expected, difference), deviation->allowance, theirs));
  const std::string pattern = absl::StrFormat("%d of its %d elements %s wrong.", deviation->count,
                                              block.size(), deviation->count == 1 ? "is" : "are");
  if (block.size() > 1) absl::StrAppend(&finding.message, "\n", pattern);
  finding.error = rounding_.Error(observed, range);
  v1::Mismatch& mismatch = finding.mismatch.emplace();
  const std::vector<int64_t> index = block.IndexOf(deviation->position);
  const size_t number = &block - blocks_.data();
  const v1::Mismatch::Map map = MapOf(block, rounding_.WrongRegions(observed, number));
  if (part == Part::kDerivatives && sample_.direction == Direction::kReverse) {
    *mismatch.mutable_input_map() = map;
    mismatch.set_input(subject_.inputs()[number - subject_.signature().results().size()].name);
    mismatch.mutable_input_index()->Add(index.begin(), index.end());
  } else {
    *mismatch.mutable_output_map() = map;
    mismatch.set_output(block.name);
    mismatch.mutable_output_index()->Add(index.begin(), index.end());
  }
  mismatch.set_actual(deviation->actual);
  mismatch.set_expected(deviation->expected);
  mismatch.set_bar(deviation->allowance);
  mismatch.set_pattern(pattern);
  finding.tensors = TensorsToSave(subject_, sample_.x,
                                  sample_.direction == Direction::kReverse ? sample_.w : Vector());
  return finding;
}

Finding Comparison::Resolve(const Vector& observed, Part part, const std::string& ours,
                            const std::string& theirs) {
  const numeric::Range range = RangeOf(part);
  const std::optional<numeric::Deviation> beyond = rounding_.BeyondBound(observed, range, bound_);
  if (!beyond) return Finding::Pass(std::min(rounding_.Resolution(range), bound_));
  const double difference = beyond->actual - beyond->expected;
  return Finding::Inconclusive(absl::StrFormat(
      "%s is %s %s, and %s %s. Rounding can explain that, so it could hide a fault of over %.2g "
      "times a value. Check its layers one at a time, or give it values that it magnifies less",
      ElementText(BlockAt(blocks_, beyond->position), beyond->position),
      NumberText(beyond->actual, difference), ours, NumberText(beyond->expected, difference),
      theirs, bound_));
}

std::map<std::string, ArrayPtr> TensorsToSave(const Evaluator& evaluator, const Vector& x,
                                              const Vector& v) {
  std::map<std::string, ArrayPtr> tensors;
  const Arrays values = evaluator.signature().Values(x);
  for (size_t i = 0; i < values.size(); ++i)
    tensors[evaluator.instance().inputs[i].name] = values[i];
  const Arrays cotangents = v.size() > 0 ? evaluator.signature().Cotangents(v) : Arrays();
  for (size_t k = 0; k < cotangents.size(); ++k) {
    if (cotangents[k]) tensors["grad_" + evaluator.signature().results()[k].name] = cotangents[k];
  }
  return tensors;
}

}  // namespace gradgate
