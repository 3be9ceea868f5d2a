#include "kernels/rnn/layer.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <ranges>

#include "kernels/rnn/backend.h"
#include "kernels/rnn/schedule.h"

namespace gradgate::rnn {
namespace {

Range RowsOf(const Chunk& chunk) { return {chunk.first, chunk.first + chunk.count}; }

// Those of `sequences` that have a row in `step`.
Range Running(Range sequences, const Step& step) {
  return {sequences.begin, std::min(sequences.end, step.count)};
}

// The sizes and the memory that forward and backward have in common.
//
// A pass does all that needs Python in its constructor: it reads the sizes and the addresses, and
// allocates. What it then gives to Backend::Execute works on matrices alone.
class Pass {
 protected:
  Pass(const Layer& layer, const Operands& operands)
      : cell_(layer.cell),
        projected_(operands[kWeightHr].defined()),
        input_(operands[kInput]),
        doubles_(input_.dtype() == Dtype::kFloat64),
        backend_(input_.is_cpu() ? CpuBackend(doubles_) : CudaBackend(input_)),
        input_sizes_(input_.sizes()) {
    const Ints batch_sizes =
        layer.batch_sizes.empty() ? Ints(input_sizes_[0], input_sizes_[1]) : layer.batch_sizes;
    const Ints weight_sizes = operands[kWeightHh].sizes();
    const int64_t features = input_sizes_.back();
    rows_ = ElementCount(input_sizes_) / features;
    batch_ = batch_sizes[0];
    gate_columns_ = weight_sizes[0];
    state_columns_ = weight_sizes[1];
    hidden_ = gate_columns_ / GatesOf(cell_);
    steps_ = Steps(batch_sizes, layer.reverse);
    chunks_ = Chunks(steps_, rows_, backend_->BatchedRows());

    x_ = Read(input_, rows_, features);
    w_ih_ = Read(operands[kWeightIh], gate_columns_, features);
    w_hh_ = Read(operands[kWeightHh], gate_columns_, state_columns_);
    w_hr_ = Read(operands[kWeightHr], state_columns_, hidden_);

    gates_ = saved_.Reserve(rows_, gate_columns_);
    states_ = saved_.Reserve(rows_ + batch_, state_columns_);
    if (lstm() || gru()) cells_ = saved_.Reserve(rows_ + batch_, hidden_);
    if (projected_) unprojected_ = saved_.Reserve(rows_, hidden_);
  }

  bool lstm() const { return cell_ == Cell::kLstm; }
  bool gru() const { return cell_ == Cell::kGru; }
  int64_t element_bytes() const { return doubles_ ? sizeof(double) : sizeof(float); }

  // Absent if `tensor` is undefined.
  Matrix Read(const Tensor& tensor, int64_t rows, int64_t columns) {
    if (!tensor.defined()) return {};
    Buffer& buffer = buffers_.emplace_back(element_bytes());
    const Matrix matrix = buffer.Reserve(rows, columns);
    buffer.Bind(tensor);
    return matrix;
  }

  // Sets `tensor` to a new, uninitialised one. The matrix has its last dimension as its columns.
  Matrix Create(Tensor& tensor, const Ints& sizes) {
    tensor = input_.new_empty(sizes);
    const Matrix matrix = Read(tensor, ElementCount(sizes) / sizes.back(), sizes.back());
    backend_->AdviseNewMemory(*matrix.buffer);
    return matrix;
  }

  void Allocate(Buffer& buffer) const {
    buffer.Bind(input_.new_empty({buffer.size()}));
    backend_->AdviseNewMemory(buffer);
  }

  // Scratch space in which to pack a right factor of this size.
  Matrix ReservePacked(int64_t rows, int64_t columns) {
    return scratch_.Reserve(1, backend_->PackedSize(rows, columns));
  }

  // Copies `from`, or zeros if it is absent.
  void Initialize(const Matrix& from, const Matrix& to) const {
    from.defined() ? backend_->Copy(from, to, false) : backend_->Zero(to);
  }

  void ForSequences(const Chunk& chunk, const Backend::SequenceLoop& loop) const {
    const int64_t weights = w_hh_.rows * w_hh_.columns + w_hr_.rows * w_hr_.columns;
    backend_->ForSequences(chunk.steps, weights * element_bytes(), loop);
  }

  // `saved_` must be bound.
  Tape SavedTape() const {
    return {.cell = cell_,
            .doubles = doubles_,
            .rows = rows_,
            .hidden = hidden_,
            .gates = gates_.data(),
            .states = projected_ ? nullptr : states_.data(),
            .cells = cells_.data()};
  }

  const Cell cell_;
  const bool projected_;
  const Tensor& input_;
  const bool doubles_;
  const std::unique_ptr<Backend> backend_;
  const Ints input_sizes_;
  // `state_columns_` differs from `hidden_` only if h is projected.
  int64_t rows_, batch_, hidden_, gate_columns_, state_columns_;
  std::vector<Step> steps_;
  std::vector<Chunk> chunks_;

  // What forward saves for backward; what is dropped after this pass; and one for each other
  // tensor.
  Buffer saved_{element_bytes()}, scratch_{element_bytes()};
  std::deque<Buffer> buffers_;

  Matrix x_, w_ih_, w_hh_, w_hr_;
  // As Tape describes them. `unprojected_` is each row's h before its projection.
  Matrix gates_, states_, cells_, unprojected_;
  Tape tape_;
};

class ForwardPass : Pass {
 public:
  ForwardPass(const Layer& layer, const Operands& operands) : Pass(layer, operands) {
    first_h_ = Read(operands[kH], batch_, state_columns_);
    first_c_ = Read(operands[kC], batch_, hidden_);
    Ints output_sizes = input_sizes_;
    output_sizes.back() = state_columns_;
    output_ = Create(results_.output, output_sizes);
    last_h_ = Create(results_.h, {1, batch_, state_columns_});
    if (lstm()) last_c_ = Create(results_.c, {1, batch_, hidden_});

    packed_ih_ = ReservePacked(w_ih_.columns, w_ih_.rows);
    packed_hh_ = ReservePacked(w_hh_.columns, w_hh_.rows);
    packed_hr_ = ReservePacked(w_hr_.columns, w_hr_.rows);
    state_product_ = scratch_.Reserve(batch_, gate_columns_);
    if (!operands[kBiasIh].defined()) zero_bias_ = scratch_.Reserve(1, gate_columns_);
    Allocate(saved_);
    Allocate(scratch_);

    const auto bias = [&](Role role) {
      return (zero_bias_.defined() ? zero_bias_ : Read(operands[role], 1, gate_columns_)).data();
    };
    tape_ = SavedTape();
    tape_.input_bias = bias(kBiasIh);
    tape_.hidden_bias = bias(kBiasHh);
    tape_.output = (projected_ ? unprojected_ : output_).data();
  }

  Results Run(Tensor& tape) {
    backend_->Execute([this] { Compute(); });
    tape = saved_.tensor();
    return results_;
  }

 private:
  void Compute() {
    if (zero_bias_.defined()) backend_->Zero(zero_bias_);
    PlaceFirstState(first_h_, states_);
    if (lstm()) PlaceFirstState(first_c_, cells_);
    packed_ih_ = backend_->Pack(w_ih_.Transposed(), packed_ih_);
    packed_hh_ = backend_->Pack(w_hh_.Transposed(), packed_hh_);
    if (projected_) packed_hr_ = backend_->Pack(w_hr_.Transposed(), packed_hr_);

    for (const Chunk& chunk : chunks_) {
      backend_->Multiply(x_.Rows(RowsOf(chunk)), packed_ih_, gates_.Rows(RowsOf(chunk)), false);
      if (!projected_ && backend_->Persist(tape_, chunk.steps, w_hh_)) continue;
      ForSequences(chunk, [&](const Backend& backend, Range sequences) {
        for (const Step& step : chunk.steps) Advance(backend, step, Running(sequences, step));
      });
    }

    const Range last = {rows_, rows_ + batch_};
    backend_->Copy(states_.Rows(last), last_h_, false);
    if (lstm()) backend_->Copy(cells_.Rows(last), last_c_, false);
  }

  // Puts each sequence's initial state before its first step. In reverse, a shorter sequence
  // starts at a later step.
  void PlaceFirstState(const Matrix& first, const Matrix& states) const {
    int64_t started = 0;
    for (const Step& step : steps_) {
      if (step.count <= started) continue;
      const Range starting = {std::exchange(started, step.count), step.count};
      Initialize(first.Rows(starting), states.Rows(starting.Shifted(step.first)));
    }
  }

  void Advance(const Backend& backend, const Step& step, Range sequences) const {
    const Range rows = sequences.Shifted(step.first);
    backend.Multiply(states_.Rows(rows), packed_hh_, state_product_.Rows(sequences), false);
    backend.Gates(tape_, step, state_product_, sequences);
    if (!projected_) return;
    backend.Multiply(unprojected_.Rows(rows), packed_hr_, output_.Rows(rows), false);
    // The sequences that go on to the next step, and those that end here.
    const int64_t split = std::clamp(step.next_count, sequences.begin, sequences.end);
    for (const Range part : {Range{sequences.begin, split}, Range{split, sequences.end}}) {
      if (part.size() == 0) continue;
      const int64_t after = tape_.After(step, part.begin);
      backend.Copy(output_.Rows(part.Shifted(step.first)),
                   states_.Rows({after, after + part.size()}), false);
    }
  }

  Results results_;
  Matrix first_h_, first_c_, output_, last_h_, last_c_;
  Matrix packed_ih_, packed_hh_, packed_hr_, state_product_, zero_bias_;
};

// A name that starts with d_ is a gradient.
class BackwardPass : Pass {
 public:
  BackwardPass(const Layer& layer, const Operands& operands, const Tensor& tape,
               const Results& upstream, const Wanted& wanted)
      : Pass(layer, operands) {
    saved_.Bind(tape);
    tape_ = SavedTape();
    d_output_ = Read(upstream.output, rows_, state_columns_);
    d_last_h_ = Read(upstream.h, batch_, state_columns_);
    d_last_c_ = Read(upstream.c, batch_, hidden_);

    const auto create = [&](Role role, const Ints& sizes) {
      if (wanted[role]) d_[role] = Create(gradients_[role], sizes);
    };
    create(kInput, input_sizes_);
    create(kWeightIh, {w_ih_.rows, w_ih_.columns});
    create(kWeightHh, {w_hh_.rows, w_hh_.columns});
    create(kWeightHr, {w_hr_.rows, w_hr_.columns});
    create(kBiasIh, {gate_columns_});
    create(kBiasHh, {gate_columns_});
    create(kH, {1, batch_, state_columns_});
    create(kC, {1, batch_, hidden_});
    ReserveScratch();
    Allocate(scratch_);

    adjoints_ = {.output = projected_ ? nullptr : d_output_.data(),
                 .state = (projected_ ? d_unprojected_ : d_[kH]).data(),
                 .cell = d_[kC].data(),
                 .input_product = d_input_product_.data(),
                 .state_product = d_state_product_.data(),
                 .stride = d_input_product_.row_stride};
  }

  Operands Run() {
    backend_->Execute([this] { Compute(); });
    return gradients_;
  }

 private:
  void ReserveScratch() {
    // The states' gradients are carried from step to step, whether or not the caller wants them.
    if (!d_[kH].defined()) d_[kH] = scratch_.Reserve(batch_, state_columns_);
    if (!d_[kC].defined() && lstm()) d_[kC] = scratch_.Reserve(batch_, hidden_);

    const int64_t max_rows = std::ranges::max(chunks_, {}, &Chunk::count).count;
    // An odd number of cache lines apart, so that a column's elements fall into different sets.
    const int64_t line = kCacheLineBytes / element_bytes();
    const int64_t stride = (DivideUp(gate_columns_, line) | 1) * line;
    d_input_product_ = scratch_.Reserve(max_rows, gate_columns_, stride);
    d_state_product_ = gru() ? scratch_.Reserve(max_rows, gate_columns_, stride) : d_input_product_;
    if (projected_) {
      d_projected_ = scratch_.Reserve(max_rows, state_columns_);
      d_unprojected_ = scratch_.Reserve(batch_, hidden_);
    }
    if (d_[kInput].defined()) packed_ih_ = ReservePacked(w_ih_.rows, w_ih_.columns);
    packed_hh_ = ReservePacked(w_hh_.rows, w_hh_.columns);
    packed_hr_ = ReservePacked(w_hr_.rows, w_hr_.columns);
    packed_rows_ = ReservePacked(
        max_rows, std::max({d_[kWeightIh].columns, d_[kWeightHh].columns, d_[kWeightHr].columns}));
  }

  void Compute() {
    Initialize(d_last_h_, d_[kH]);
    if (lstm()) Initialize(d_last_c_, d_[kC]);
    if (d_[kInput].defined()) packed_ih_ = backend_->Pack(w_ih_, packed_ih_);
    packed_hh_ = backend_->Pack(w_hh_, packed_hh_);
    if (projected_) packed_hr_ = backend_->Pack(w_hr_, packed_hr_);

    // Except in a GRU, the two biases have the same gradient.
    const bool copy_bias = !gru() && d_[kBiasIh].defined() && d_[kBiasHh].defined();
    for (const Chunk& chunk : chunks_ | std::views::reverse) {
      adjoints_.first = chunk.first;
      if (projected_ || !backend_->PersistBackward(tape_, adjoints_, chunk.steps, w_hh_)) {
        ForSequences(chunk, [&](const Backend& backend, Range sequences) {
          for (const Step& step : chunk.steps | std::views::reverse)
            StepBack(backend, step, Running(sequences, step));
        });
      }
      if (d_[kInput].defined()) {
        backend_->Multiply(d_input_product_.Rows({0, chunk.count}), packed_ih_,
                           d_[kInput].Rows(RowsOf(chunk)), false);
      }
      AddToWeight(kWeightIh, chunk, d_input_product_, x_);
      AddToWeight(kWeightHh, chunk, d_state_product_, states_);
      AddToWeight(kWeightHr, chunk, d_projected_, unprojected_);
      AddToBias(kBiasIh, chunk, d_input_product_);
      if (!copy_bias) AddToBias(kBiasHh, chunk, d_state_product_);
    }
    if (copy_bias) backend_->Copy(d_[kBiasIh], d_[kBiasHh], false);
  }

  void StepBack(const Backend& backend, const Step& step, Range sequences) const {
    const Range in_chunk = sequences.Shifted(step.first - adjoints_.first);
    const Matrix d_h = d_[kH].Rows(sequences);
    if (projected_) {
      const Matrix sum = d_projected_.Rows(in_chunk);
      backend.Copy(d_h, sum, false);
      if (d_output_.defined())
        backend.Copy(d_output_.Rows(sequences.Shifted(step.first)), sum, true);
      backend.Multiply(sum, packed_hr_, d_unprojected_.Rows(sequences), false);
    }
    backend.GatesBackward(tape_, adjoints_, step, sequences);
    backend.Multiply(d_state_product_.Rows(in_chunk), packed_hh_, d_h, /*add=*/gru());
  }

  // The last chunk runs first, and overwrites the uninitialised gradients.
  bool Accumulates(const Chunk& chunk) const { return &chunk != &chunks_.back(); }

  // `factor` is what forward multiplied by the weight.
  void AddToWeight(Role weight, const Chunk& chunk, const Matrix& d_product,
                   const Matrix& factor) const {
    if (!d_[weight].defined()) return;
    backend_->Multiply(d_product.Rows({0, chunk.count}).Transposed(),
                       backend_->Pack(factor.Rows(RowsOf(chunk)), packed_rows_), d_[weight],
                       Accumulates(chunk));
  }

  void AddToBias(Role bias, const Chunk& chunk, const Matrix& d_product) const {
    if (d_[bias].defined())
      backend_->SumRows(d_product.Rows({0, chunk.count}), d_[bias], Accumulates(chunk));
  }

  Operands gradients_;
  std::array<Matrix, kRoles> d_;
  Matrix d_output_, d_last_h_, d_last_c_;
  // For the rows of one chunk.
  Matrix d_input_product_, d_state_product_, d_projected_, packed_rows_;
  // For the rows of one step.
  Matrix d_unprojected_;
  Matrix packed_ih_, packed_hh_, packed_hr_;
  Adjoints adjoints_;
};

}  // namespace

Results Forward(const Layer& layer, const Operands& operands, Tensor& tape) {
  return ForwardPass(layer, operands).Run(tape);
}

Operands Backward(const Layer& layer, const Operands& operands, const Tensor& tape,
                  const Results& upstream, const Wanted& wanted) {
  return BackwardPass(layer, operands, tape, upstream, wanted).Run();
}

}  // namespace gradgate::rnn
