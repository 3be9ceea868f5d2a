// Every way of running the gates gives the same tape: each instruction set's, and the GPU's two.
#include "kernels/rnn/cpu/gates.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <random>
#include <ranges>

#include "tests/kernels/gpu_on_threads.h"

namespace gradgate::rnn {
namespace {

constexpr int64_t kHidden = 9, kBatch = 3, kRows = 6;
const std::vector<Step> kShrinking = {{0, 3, 3, 2}, {3, 2, 5, 1}, {5, 1, 0, 0}};
const std::vector<Step> kGrowing = {{5, 1, 3, 2}, {3, 2, 0, 3}, {0, 3, 0, 0}};

// A layer, with all of its arrays side by side.
template <Cell kCell>
struct Arena {
  static constexpr int64_t kWide = GatesOf(kCell) * kHidden, kEach = 400;

  Arena() {
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    for (double& value : memory) value = std::uniform_real_distribution(-1.0, 1.0)(random);
  }

  double* Array(int64_t which) { return &memory[which * kEach]; }

  template <typename Gates, typename GatesBackward>
  void StepByStep(const std::vector<Step>& steps, Gates gates, GatesBackward backward) {
    for (const Step& step : steps) {
      std::vector<double> state_product(kBatch * kWide);
      for (int64_t i = 0; i < step.count * kWide; ++i) {
        for (int64_t k = 0; k < kHidden; ++k)
          state_product[i] +=
              Array(3)[(step.first + i / kWide) * kHidden + k] * weight[i % kWide * kHidden + k];
      }
      gates(step, state_product.data());
    }
    for (const Step& step : steps | std::views::reverse) {
      backward(step);
      for (int64_t i = 0; i < step.count * kHidden; ++i) {
        const double* d = static_cast<double*>(adjoints.state_product) +
                          (step.first + i / kHidden) * adjoints.stride;
        if (kCell != Cell::kGru) Array(7)[i] = 0;
        for (int64_t n = 0; n < kWide; ++n) Array(7)[i] += d[n] * weight[n * kHidden + i % kHidden];
      }
    }
  }

  std::vector<double> memory = std::vector<double>(12 * kEach);
  const Tape tape{kCell,    true,     kRows,    kHidden,  Array(0),
                  Array(1), Array(2), Array(3), Array(4), Array(5)};
  const Adjoints adjoints{
      Array(6), Array(7), Array(8), Array(9), Array(kCell == Cell::kGru ? 10 : 9), 0, kWide + 2};
  const double* const weight = Array(11);
};

template <Cell kCell>
void ExpectAgreement(const std::vector<Step>& steps) {
  Arena<kCell> stepped, persistent;
  const auto one_step = [&](const Step& step, const void* state_product) {
    emulated::Launch(step.count * kHidden, 32, [&] {
      emulated::OneStep<kCell, double>(stepped.tape, stepped.adjoints, step, state_product);
    });
  };
  stepped.StepByStep(steps, one_step, [&](const Step& step) { one_step(step, nullptr); });
  const auto the_same = testing::Pointwise(testing::DoubleNear(1e-12), stepped.memory);
  ASSERT_NE(stepped.memory, persistent.memory);

  emulated::StepList list{3, {steps[0], steps[1], steps[2]}};
  for (const auto kernel :
       {emulated::Persist<kCell, double>, emulated::PersistBackward<kCell, double>}) {
    emulated::Launch(kHidden * emulated::kWarp, emulated::kPersistentThreads, [&] {
      kernel(persistent.tape, persistent.adjoints, list, persistent.weight);
    });
    std::swap(list.steps[0], list.steps[2]);
  }
  EXPECT_THAT(persistent.memory, the_same);

  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    Arena<kCell> vectors;
    vectors.StepByStep(
        steps,
        [&](const Step& step, const void* state_product) {
          cpu::Gates(vectors.tape, step, state_product, 0, step.count);
        },
        [&](const Step& step) {
          cpu::GatesBackward(vectors.tape, vectors.adjoints, step, 0, step.count);
        });
    EXPECT_THAT(vectors.memory, the_same) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Gates, AgreeOnEveryDevice) {
  for (const std::vector<Step>& steps : {kShrinking, kGrowing}) {
    ExpectAgreement<Cell::kTanh>(steps);
    ExpectAgreement<Cell::kRelu>(steps);
    ExpectAgreement<Cell::kGru>(steps);
    ExpectAgreement<Cell::kLstm>(steps);
  }
}

}  // namespace
}  // namespace gradgate::rnn
