#include "engine/runner/profiles.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/evaluation/flat.h"

namespace gradgate {
namespace {

using numeric::Random;
using numeric::Vector;

Vector Fractions(int64_t size, Random& random) {
  const Vector fractions(size);
  random.FillUniform(fractions.data(), size);
  return fractions;
}

// Sets about a quarter of the elements, and at least one. A complex number's two parts go together.
template <typename Value>
void SetSome(const Input& input, const Vector& values, Random& random, Value value) {
  const int64_t parts = input.value->complex() ? 2 : 1;
  const Vector fractions = Fractions(values.size() / parts, random);
  const double threshold = std::max(0.25, *std::ranges::min_element(fractions));
  for (int64_t i = 0; i < values.size(); ++i) {
    if (fractions[i / parts] <= threshold) values[i] = value(values[i]);
  }
}

bool Drawn(const Input& input) { return input.origin == Input::Origin::kDrawn; }
bool Unbounded(const Input& input) { return Drawn(input) && input.bounds.open(); }
bool Bounded(const Input& input) { return Drawn(input) && !input.bounds.open(); }
bool SpansZero(const Input& input) {
  return Drawn(input) && input.bounds.low < 0 && input.bounds.high > 0;
}
bool Parameter(const Input& input) { return input.origin == Input::Origin::kParameter; }

void Zeros(const Input& input, const Vector& values, Random& random) {
  SetSome(input, values, random, [](double) { return 0; });
}

// A product with one zero has a gradient; with two it has none.
void OneZero(const Input& input, const Vector& values, Random& random) {
  const int64_t parts = input.value->complex() ? 2 : 1;
  std::fill_n(values.begin() + parts * static_cast<int64_t>(random.Next() % input.value->numel()),
              parts, 0);
}

void OnBounds(const Input& input, const Vector& values, Random& random) {
  const auto [low, high] = input.bounds;
  SetSome(input, values, random,
          [=](double value) { return value - low < high - value ? low : high; });
}

// Gives two elements the values ±extreme, which a small tensor would otherwise seldom have.
void AddExtremes(const Vector& values, double extreme, Random& random) {
  if (values.size() < 4) return;
  const auto first = static_cast<int64_t>(random.Next() % values.size());
  values[first] = extreme;
  values[(first + values.size() / 2) % values.size()] = -extreme;
}

// Past the thresholds at which activations change formula, and past where exp overflows float32.
void Large(const Input& /*input*/, const Vector& values, Random& random) {
  for (double& value : values) value *= 32;
  AddExtremes(values, 110 + 10 * Fractions(1, random)[0], random);
}

// From 1e-6 to 1e3, past where exp overflows float64, evenly even in a small tensor. The square of
// the largest float16 value overflows, but no sum of a few of them does.
void Wide(const Input& input, const Vector& values, Random& random) {
  const bool half = input.value->dtype() == Dtype::kFloat16;
  const double least = std::log(half ? 1e-3 : 1e-6), most = std::log(half ? 400 : 1e3);
  double position = Fractions(1, random)[0];
  for (double& value : values) {
    position = std::fmod(position + std::numbers::phi, 1);
    value = std::copysign(std::exp(least + position * (most - least)), value);
  }
  AddExtremes(values, std::exp(most - position / 8), random);
}

// A scale that starts at one, or a bias that starts at zero, hides a backward that forgets it.
void Trained(const Input& /*input*/, const Vector& values, Random& random) {
  const Vector change = random.Signed(values.size(), 0.25);
  for (int64_t i = 0; i < values.size(); ++i) {
    values[i] = values[i] == 0 ? std::abs(change[i]) : values[i] * (1 + change[i]);
  }
}

}  // namespace

const std::array<Profile, 6> kProfiles = {{
    {"changed parameters", Parameter, Trained, false, true},
    {"one exact zero", SpansZero, OneZero},
    {"exact zeros", SpansZero, Zeros},
    {"values on the bounds", Bounded, OnBounds},
    {"large values", Unbounded, Large},
    {"wide magnitudes", Unbounded, Wide, true},
}};

bool Apply(Framework& framework, const Profile& profile, Instance& instance, Random& random) {
  bool changed = false;
  for (Input& input : instance.inputs) {
    if (!input.differentiable || input.value->numel() == 0 || !profile.applies(input)) continue;
    numeric::Blocks blocks;
    Append(blocks, input.name, *input.value);
    const Vector values = Flatten(framework, {input.value}, blocks);
    profile.rewrite(input, values, random);
    input.value =
        Unflatten(framework, values, blocks[0], input.value->type(), UnusualStrides(*input.value));
    changed = true;
  }
  return changed;
}

}  // namespace gradgate
