#include "backends/cpu/cpu_backend.h"

#include <cmath>

#include "backend/rates.h"
#include "backends/cpu/offers.h"
#include "core/text.h"

namespace proa {
namespace {

using namespace cpu;

// The first that makes an offer has the best one.
constexpr std::array kOfferers = {
    offer_layers,     offer_variable_conv, offer_narrow_weights, offer_matmul, offer_attention,
    offer_recurrent,  offer_integer_lstm,  offer_quantized_sum,  offer_map,    offer_fixed_indices,
    offer_copy,       offer_along_axis,    offer_resize,         offer_gather, offer_sizes,
    offer_requantize, offer_ranking,       offer_running_sum,    offer_fft};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Isa isa) : isa_(isa) {}

  std::string_view name() const override { return "cpu"; }

  bool is_threaded() const override { return true; }
  std::string_view identity() const override { return isa_.name; }

  std::optional<Offer> offer(const Node& node, Available available, int threads) const override {
    for (const auto offerer : kOfferers) {
      if (auto found = offerer({node, available, isa_, threads})) return found;
    }
    return std::nullopt;
  }

  std::vector<Offer> alternatives(const Node& node, Available available, int threads) const override {
    return other_layer_offers({node, available, isa_, threads});
  }

  double estimate(std::span<const Node* const> nodes, const BoundSizes& sizes, int threads) const override {
    const double per_mac = 0.22 / static_cast<double>(isa_.floats->lanes);
    const Rates rates = {.per_step = 40, .per_mac = per_mac, .per_integer_mac = per_mac / 2, .per_byte = 0.035};
    const double alone = rates.time_of(effort_of(nodes, sizes));
    // Each further thread gains less, and costs a hand-over.
    constexpr double kHandOver = 1500;
    const auto sharers = static_cast<double>(useful_threads(alone, threads));
    return rates.per_step + alone / std::pow(sharers, 0.7) + kHandOver * std::log2(sharers);
  }

 private:
  Isa isa_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(std::string_view isa) {
  for (const Isa& supported : cpu::supported_isas()) {
    if (isa.empty() || supported.name == isa) return std::make_unique<CpuBackend>(supported);
  }
  if (isa.empty()) fail(Status::unsupported, "the cpu back end needs SSE4.2 or 64-bit Arm; reference runs anywhere");
  throw Error(Status::invalid_argument,
              unknown_name_message("instruction set for this processor", isa, proa::supported_isas()));
}

std::vector<std::string> supported_isas() {
  std::vector<std::string> names;
  for (const Isa& isa : cpu::supported_isas()) names.emplace_back(isa.name);
  return names;
}

}  // namespace proa
