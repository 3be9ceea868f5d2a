// The gate formulas and their derivatives, for every device.
//
// Include this inside a namespace, after tape.h, with GRADGATE_GATES defined as the functions'
// attributes. It has no guard, because Highway compiles it once for each instruction set.
//
// `Lanes` covers some adjacent hidden units: a vector of them on the CPU, one on a GPU. It has the
// types T and V, and Load, Store, One, Sigmoid, Tanh and IfPositive(x, y), which is 0 where x <= 0.

// Advances the units from `j` on of sequence `b`. `state_product` is h·W_hhᵀ at them, for each
// gate.
template <Cell kCell, typename Lanes>
GRADGATE_GATES void ForwardUnits(const Lanes& lanes, const Tape& tape, const Step& step, int64_t b,
                                 int64_t j, const typename Lanes::V* state_product) {
  using T = Lanes::T;
  using V = Lanes::V;
  constexpr int kGates = GatesOf(kCell);
  const int64_t hidden = tape.hidden, row = step.first + b;
  const int64_t here = row * hidden + j, after = tape.After(step, b) * hidden + j;
  T* const gates = static_cast<T*>(tape.gates) + row * kGates * hidden + j;
  T* const states = static_cast<T*>(tape.states);
  T* const cells = static_cast<T*>(tape.cells);

  V from_input[kGates], from_state[kGates], gate[kGates], h;
  for (int g = 0; g < kGates; ++g) {
    const int64_t at = g * hidden;
    from_input[g] =
        lanes.Load(gates + at) + lanes.Load(static_cast<const T*>(tape.input_bias) + at + j);
    from_state[g] = state_product[g] + lanes.Load(static_cast<const T*>(tape.hidden_bias) + at + j);
    gate[g] = from_input[g] + from_state[g];
  }
  if constexpr (kCell == Cell::kLstm) {
    gate[0] = lanes.Sigmoid(gate[0]);
    gate[1] = lanes.Sigmoid(gate[1]);
    gate[2] = lanes.Tanh(gate[2]);
    gate[3] = lanes.Sigmoid(gate[3]);
    const V c = gate[1] * lanes.Load(cells + here) + gate[0] * gate[2];
    lanes.Store(c, cells + after);
    h = gate[3] * lanes.Tanh(c);
  } else if constexpr (kCell == Cell::kGru) {
    gate[0] = lanes.Sigmoid(gate[0]);
    gate[1] = lanes.Sigmoid(gate[1]);
    gate[2] = lanes.Tanh(from_input[2] + gate[0] * from_state[2]);
    lanes.Store(from_state[2], cells + here);
    h = (lanes.One() - gate[1]) * gate[2] + gate[1] * lanes.Load(states + here);
  } else {
    h = gate[0] = kCell == Cell::kTanh ? lanes.Tanh(gate[0]) : lanes.IfPositive(gate[0], gate[0]);
  }
  for (int g = 0; g < kGates; ++g) lanes.Store(gate[g], gates + g * hidden);
  lanes.Store(h, static_cast<T*>(tape.output) + here);
  if (states != nullptr) lanes.Store(h, states + after);
}

// From the gradients of those units' h and c, computes those of the two products and the earlier c.
template <Cell kCell, typename Lanes>
GRADGATE_GATES void BackwardUnits(const Lanes& lanes, const Tape& tape, const Adjoints& adjoints,
                                  const Step& step, int64_t b, int64_t j) {
  using T = Lanes::T;
  using V = Lanes::V;
  constexpr int kGates = GatesOf(kCell);
  const int64_t hidden = tape.hidden, row = step.first + b, here = row * hidden + j;
  const int64_t out = (row - adjoints.first) * adjoints.stride + j;
  const T* const cells = static_cast<const T*>(tape.cells);
  T* const carried_h = static_cast<T*>(adjoints.state) + b * hidden + j;
  const V one = lanes.One();

  V gate[kGates], d_sum[kGates], dh = lanes.Load(carried_h);
  for (int g = 0; g < kGates; ++g)
    gate[g] = lanes.Load(static_cast<const T*>(tape.gates) + (row * kGates + g) * hidden + j);
  if (adjoints.output != nullptr)
    dh = dh + lanes.Load(static_cast<const T*>(adjoints.output) + here);

  if constexpr (kCell == Cell::kLstm) {
    T* const carried_c = static_cast<T*>(adjoints.cell) + b * hidden + j;
    const V tanh_c = lanes.Tanh(lanes.Load(cells + tape.After(step, b) * hidden + j));
    const V dc = lanes.Load(carried_c) + dh * gate[3] * (one - tanh_c * tanh_c);
    d_sum[0] = dc * gate[2] * (gate[0] * (one - gate[0]));
    d_sum[1] = dc * lanes.Load(cells + here) * (gate[1] * (one - gate[1]));
    d_sum[2] = dc * gate[0] * (one - gate[2] * gate[2]);
    d_sum[3] = dh * tanh_c * (gate[3] * (one - gate[3]));
    lanes.Store(dc * gate[1], carried_c);
  } else if constexpr (kCell == Cell::kGru) {
    const V before = lanes.Load(static_cast<const T*>(tape.states) + here);
    d_sum[2] = dh * (one - gate[1]) * (one - gate[2] * gate[2]);
    d_sum[1] = dh * (before - gate[2]) * (gate[1] * (one - gate[1]));
    d_sum[0] = d_sum[2] * lanes.Load(cells + here) * (gate[0] * (one - gate[0]));
    lanes.Store(dh * gate[1], carried_h);
    for (int g = 0; g < kGates; ++g) {
      lanes.Store(g == 2 ? d_sum[g] * gate[0] : d_sum[g],
                  static_cast<T*>(adjoints.state_product) + out + g * hidden);
    }
  } else {
    d_sum[0] =
        kCell == Cell::kTanh ? dh * (one - gate[0] * gate[0]) : lanes.IfPositive(gate[0], dh);
  }
  for (int g = 0; g < kGates; ++g)
    lanes.Store(d_sum[g], static_cast<T*>(adjoints.input_product) + out + g * hidden);
}
