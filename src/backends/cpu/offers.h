#pragma once

// How the back end's parts make offers, and what they share.

#include <optional>

#include "backend/backend.h"
#include "backends/cpu/isa.h"

namespace proa::cpu {

// A node that is being asked about.
struct Site {
  const Node& node;
  Available available;
  Isa isa;
  int threads = 1;
  // Where Winograd's method is allowed: whether to use it. Unless this is set, an estimate decides.
  std::optional<bool> winograd = {};
};

std::optional<Offer> offer_layers(const Site& site);
std::vector<Offer> other_layer_offers(const Site& site);
std::optional<Offer> offer_variable_conv(const Site& site);
std::optional<Offer> offer_narrow_weights(const Site& site);
std::optional<Offer> offer_matmul(const Site& site);
std::optional<Offer> offer_attention(const Site& site);
std::optional<Offer> offer_recurrent(const Site& site);
std::optional<Offer> offer_integer_lstm(const Site& site);
std::optional<Offer> offer_quantized_sum(const Site& site);
std::optional<Offer> offer_map(const Site& site);
std::optional<Offer> offer_fixed_indices(const Site& site);
std::optional<Offer> offer_copy(const Site& site);
std::optional<Offer> offer_along_axis(const Site& site);
std::optional<Offer> offer_resize(const Site& site);
std::optional<Offer> offer_gather(const Site& site);
std::optional<Offer> offer_ranking(const Site& site);
std::optional<Offer> offer_running_sum(const Site& site);
std::optional<Offer> offer_fft(const Site& site);
std::optional<Offer> offer_requantize(const Site& site);
std::optional<Offer> offer_sizes(const Site& site);

// A kernel that holds a Setup, and binds by making CallType(setup, sizes, threads).
template <class CallType, class Setup>
std::unique_ptr<Kernel> make_kernel(Setup setup) {
  struct Made final : Kernel {
    explicit Made(Setup given) : setup(std::move(given)) {}
    std::unique_ptr<Call> bind(const BoundSizes& sizes, int threads) const override {
      return std::make_unique<CallType>(setup, sizes, threads);
    }
    Setup setup;
  };
  return std::make_unique<Made>(std::move(setup));
}

// An offer of one node that reads all its inputs on each run, and packs nothing.
template <class CallType, class Setup>
Offer plain_offer(const char* name, const Node& node, const Setup& setup) {
  Offer offer = {.kernel = name,
                 .nodes = {&node},
                 .inputs = {node.inputs.begin(), node.inputs.end()},
                 .compile = [setup](WeightStore&) { return make_kernel<CallType>(setup); }};
  std::erase(offer.inputs, nullptr);
  return offer;
}

// The Setup of kernels that need nothing more.
struct NodeSetup {
  const Node* node;
  const FloatKernels* kernels;
};

// Rough rates of one core, which only decide how work is shared and which algorithm runs.
inline constexpr double kNanosecondsPerVectorOperation = 0.15;
inline constexpr double kNanosecondsPerByte = 0.025;

// Handing work to another thread, and its results back, takes about a microsecond.
inline int64_t useful_threads(double nanoseconds, int threads) {
  constexpr double kLeastShare = 2000;
  return static_cast<int64_t>(std::clamp(nanoseconds / kLeastShare, 1.0, static_cast<double>(threads)));
}

inline Team team_for(const Buffers& buffers, bool is_shared) {
  return is_shared ? buffers.team : Team(1, buffers.team.log());
}

// A contiguous share of `count` items.
struct Share {
  int64_t begin;
  int64_t end;

  Share(int64_t count, int64_t index, int64_t shares)
      : begin(shares == 1 ? 0 : count * index / shares), end(shares == 1 ? count : count * (index + 1) / shares) {}
  int64_t size() const { return end - begin; }
};

// A tensor as [outer, length, inner], whose lines along the length are shared among threads.
struct Lines {
  Lines(const Shape& shape, int axis, int threads)
      : outer(shape.count(0, axis)),
        length(shape[axis]),
        inner(shape.count(axis + 1, shape.rank())),
        shares(useful_threads(static_cast<double>(shape.count()) * kNanosecondsPerVectorOperation, threads)) {}
  int64_t start(int64_t line) const { return line / inner * length * inner + line % inner; }

  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t shares;
};

inline size_t element_bytes(DType dtype) { return static_cast<size_t>(bit_width(dtype) / 8); }

}  // namespace proa::cpu
