// Shares the CPU kernels' work among PyTorch's threads.
#include "kernels/rnn/device.h"

#include <ATen/ops/empty.h>
#include <sys/mman.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <ranges>

#include "kernels/rnn/cpu/gates.h"
#include "kernels/rnn/cpu/product.h"

namespace gradgate::rnn {
namespace {

// The least work that is worth waking a thread for: 2 or 3 µs of each kind.
constexpr int64_t kLeastMultiplyAddBytes = 800'000;
constexpr int64_t kLeastGateBytes = 24'000;
constexpr int64_t kLeastPackedBytes = 100'000;
// For a thread to run sequences by itself: enough of them to fill a tile, and weights that fit L2.
constexpr int64_t kLeastSequences = 4;
constexpr int64_t kMostCachedBytes = 1 << 20;

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Through libtorch, so that these are its threads, whichever OpenMP it was built with.
template <typename Body>
void InParallel(int64_t count, int64_t work, int64_t least, Body body) {
  if (work < 2 * least || count < 2) return body(0, count);
  const auto call = [](int64_t begin, int64_t end, void* context) {
    (*static_cast<Body*>(context))(begin, end);
  };
  const int64_t grain = DivideUp(count, work / least);
  TORCH_CHECK(torch_parallel_for(0, count, grain, call, &body) == AOTI_TORCH_SUCCESS);
}

template <typename T>
cpu::Matrix<T> MatrixOf(Rows rows) {
  const at::IntArrayRef strides = rows.of.strides();
  return {static_cast<T*>(rows.of.data_ptr()) + rows.first * strides[0], rows.count,
          rows.of.sizes()[1], strides[0], rows.of.sizes()[1] == 1 ? 1 : strides[1]};
}

class CpuDevice : public Device {
 public:
  // Their gates are still in the last-level cache when the steps come to them.
  int64_t BatchedRows() const override { return 768; }

  at::Tensor Allocate(at::IntArrayRef sizes, const at::Tensor& like) const override {
    constexpr size_t kHugePage = 2 << 20;
    at::Tensor tensor = at::empty(sizes, like.options());
    void* start = tensor.data_ptr();
    size_t bytes = tensor.nbytes();
    // Faulting fresh memory in by small pages would take a tenth of a large layer's time.
    if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
      madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    return tensor;
  }

  at::Tensor Prepare(const at::Tensor& matrix) const override {
    return matrix.scalar_type() == at::kDouble ? Packed<double>(matrix) : Packed<float>(matrix);
  }

  void Multiply(Rows a, const at::Tensor& prepared, Rows c, bool add) const override {
    (prepared.scalar_type() == at::kDouble ? Product<double> : Product<float>)(a, prepared, c, add);
  }

  void Gates(const Tape& tape, const Step& step, const at::Tensor& recalled) const override {
    const void* products = recalled.const_data_ptr();
    BySequence(tape, step,
               [&](int64_t begin, int64_t end) { cpu::Gates(tape, step, products, begin, end); });
  }

  void GatesBackward(const Tape& tape, const Adjoints& adjoints, const Step& step) const override {
    BySequence(tape, step, [&](int64_t begin, int64_t end) {
      cpu::GatesBackward(tape, adjoints, step, begin, end);
    });
  }

  bool Run(const Tape& tape, std::span<const Step> steps, const at::Tensor& weight) const override {
    if (!SharesSequences(steps, weight)) return false;
    const at::Tensor packed = Prepare(weight.contiguous().t());
    const at::Tensor recalled = Allocate({steps[0].count, weight.size(0)}, weight);
    Dispatch(tape, [&]<Cell, typename T>() {
      const auto products = MatrixOf<T>({recalled});
      const cpu::Matrix<const T> states{static_cast<const T*>(tape.states), tape.rows, tape.hidden,
                                        tape.hidden, 1};
      ShareSequences(steps, [&](int64_t begin, int64_t end) {
        for (const Step& step : steps) {
          MultiplyHere(states.Rows(step.first + begin, step.first + end), packed,
                       products.Rows(begin, end), false);
          cpu::Gates(tape, step, products.data, begin, end);
        }
      });
    });
    return true;
  }

  bool RunBackward(const Tape& tape, const Adjoints& adjoints, std::span<const Step> steps,
                   const at::Tensor& weight) const override {
    if (!SharesSequences(steps, weight)) return false;
    const at::Tensor packed = Prepare(weight.contiguous());
    Dispatch(tape, [&]<Cell kCell, typename T>() {
      const int64_t batch = steps[0].count;
      const cpu::Matrix<T> state{static_cast<T*>(adjoints.state), batch, tape.hidden, tape.hidden,
                                 1};
      const cpu::Matrix<const T> recalled{static_cast<const T*>(adjoints.recalled),
                                          batch * std::ssize(steps), weight.size(0),
                                          adjoints.stride, 1};
      ShareSequences(steps, [&](int64_t begin, int64_t end) {
        for (const Step& step : steps | std::views::reverse) {
          const int64_t at = step.first - adjoints.first;
          cpu::GatesBackward(tape, adjoints, step, begin, end);
          MultiplyHere(recalled.Rows(at + begin, at + end), packed, state.Rows(begin, end),
                       kCell == Cell::kGru);
        }
      });
    });
    return true;
  }

 private:
  // A thread that takes some sequences through all the steps waits for no other and shares no data
  // with them, but it reads all of the weights at each step.
  static bool SharesSequences(std::span<const Step> steps, const at::Tensor& weight) {
    uint32_t threads = 1;
    TORCH_CHECK(torch_get_num_threads(&threads) == AOTI_TORCH_SUCCESS);
    const int64_t each = steps[0].count / threads, bytes = static_cast<int64_t>(weight.nbytes());
    return threads > 1 && steps.front().count == steps.back().count && each >= kLeastSequences &&
           bytes <= kMostCachedBytes && each * std::ssize(steps) * bytes >= kLeastMultiplyAddBytes;
  }

  template <typename Body>
  static void ShareSequences(std::span<const Step> steps, Body body) {
    InParallel(steps[0].count, steps[0].count, 1, body);
  }

  template <typename T>
  static void MultiplyHere(const cpu::Matrix<const T>& a, const at::Tensor& packed,
                           const cpu::Matrix<T>& c, bool add) {
    cpu::Multiply(a, packed.const_data_ptr<T>(), c, add, 0, packed.size(0));
  }

  template <typename Body>
  static void BySequence(const Tape& tape, const Step& step, Body body) {
    const int64_t bytes = step.count * GatesOf(tape.cell) * tape.hidden * (tape.doubles ? 8 : 4);
    InParallel(step.count, bytes, kLeastGateBytes, body);
  }

  template <typename T>
  at::Tensor Packed(const at::Tensor& tensor) const {
    const auto matrix = MatrixOf<const T>({tensor});
    const int64_t width = cpu::PanelWidth<T>(), panels = DivideUp(matrix.columns, width);
    at::Tensor packed = Allocate({panels, matrix.rows, width}, tensor);
    T* const to = packed.data_ptr<T>();
    InParallel(panels, static_cast<int64_t>(packed.nbytes()), kLeastPackedBytes,
               [&](int64_t begin, int64_t end) { cpu::Pack(matrix, to, begin, end); });
    return packed;
  }

  // Tiles are numbered down one panel after another. So a thread gets the same panels at each step,
  // and finds them in its own cache; and a narrow product is still shared evenly.
  template <typename T>
  static void Product(Rows left, const at::Tensor& prepared, Rows result, bool add) {
    const auto a = MatrixOf<const T>(left);
    const auto c = MatrixOf<T>(result);
    const T* const packed = prepared.const_data_ptr<T>();
    const int64_t tiles = DivideUp(a.rows, cpu::kTileRows);
    // Under a few rows, the time is that of reading the panels.
    const int64_t work = std::max<int64_t>(a.rows, 3) * a.columns * c.columns * int64_t{sizeof(T)};
    const auto multiply = [&](int64_t at, int64_t end) {
      while (at < end) {
        const int64_t panel = at / tiles, tile = at % tiles;
        const int64_t count = std::min(tiles - tile, end - at);
        const int64_t panels = count == tiles ? (end - at) / tiles : 1;
        const int64_t top = tile * a.rows / tiles, bottom = (tile + count) * a.rows / tiles;
        cpu::Multiply(a.Rows(top, bottom), packed, c.Rows(top, bottom), add, panel, panel + panels);
        at += count * panels;
      }
    };
    const int64_t all = prepared.size(0) * tiles;
    if (all < 2 || work < 2 * kLeastMultiplyAddBytes) return multiply(0, all);
    // The threads share columns, since the last panel may be narrow. The narrowest still takes a
    // third of a whole one's time.
    const int64_t width = prepared.size(2), whole = all - tiles;
    const int64_t last = std::max(width / 3, (c.columns - 1) % width + 1);
    const auto tile_at = [&](int64_t column) {
      return column <= whole * width ? (column + width / 2) / width
                                     : whole + (column - whole * width + last / 2) / last;
    };
    InParallel(whole * width + tiles * last, work, kLeastMultiplyAddBytes,
               [&](int64_t begin, int64_t end) { multiply(tile_at(begin), tile_at(end)); });
  }
};

}  // namespace

const Device& Cpu() {
  static const CpuDevice device;
  return device;
}

}  // namespace gradgate::rnn
