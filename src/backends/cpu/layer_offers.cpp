// Finds layers, and chains of them whose inner tensors are too large to stay in the cache.

#include "backends/cpu/layer.h"

namespace proa::cpu {
namespace {

std::optional<LayerMatch> match_layer(const Site& site) {
  for (const auto match : {match_float_product, match_integer_product, match_transposed, match_pool}) {
    if (auto found = match(site)) return found;
  }
  return std::nullopt;
}

const Value* result_of(const LayerMatch& layer) { return layer.nodes.back()->output(); }

int64_t typical_output_bytes(const LayerShape& shape) {
  const Geometry geometry = shape.typical();
  return geometry.y.output * geometry.x.output * shape.out_channels * static_cast<int64_t>(shape.output_bytes);
}

// Small enough that all the weights of a chain stay in the cache beside its rows.
bool can_be_chained(const LayerMatch& layer) {
  constexpr size_t kMostWeightBytes = size_t{224} << 10U;
  const Value* weights = layer.nodes[0]->input(1);
  return layer.works_by_rows && (weights == nullptr || weights->constant.byte_size() <= kMostWeightBytes);
}

// Whether a layer's output, of this many bytes and rows, is worth keeping out of memory.
using Gains = bool (*)(int64_t bytes, int64_t rows, int threads);

bool likely_gains(int64_t bytes, int64_t rows, int threads) {
  constexpr int64_t kLeastRows = 12;
  if (bytes >= 320 << 10U) return rows >= kLeastRows;
  // Among threads, a chain also saves hand-overs and traffic between their caches. Each thread that shares it does the
  // rows at its borders again, and few share a small one.
  return threads > 1 && bytes >= 16 << 10U && rows >= kLeastRows * (bytes <= 64 << 10U ? 2 : threads);
}

bool possibly_gains(int64_t bytes, int64_t rows, int threads) {
  return bytes >= (threads > 1 ? 8 : 32) << 10U && rows >= 6;
}
constexpr size_t kLongestChain = 5;

std::optional<LayerMatch> match_successor(const Site& site, const LayerMatch& layer, Gains gains) {
  const LayerShape& shape = layer.shape;
  const Node* user = result_of(layer)->sole_user();
  if (user == nullptr || user->inputs[0] != result_of(layer) || !site.available(*user)) return std::nullopt;
  // A chain takes a batch one image at a time. On one thread that costs nothing, should a free batch turn out to be 1.
  constexpr int64_t kLikelyBatch = 4;
  const int64_t images = shape.batch.is_known() ? std::min(shape.batch.value(), kLikelyBatch)
                         : site.threads == 1    ? kLikelyBatch
                                                : 1;
  if (!can_be_chained(layer) || !gains(images * typical_output_bytes(shape), shape.typical().y.output, site.threads)) {
    return std::nullopt;
  }
  auto next = match_layer({*user, site.available, site.isa});
  const bool follows = next && can_be_chained(*next) && next->shape.batch == shape.batch &&
                       next->shape.y.input == shape.y.output && next->shape.x.input == shape.x.output;
  return follows ? next : std::nullopt;
}

std::vector<LayerMatch> longest_chain(const Site& site, LayerMatch first, Gains gains) {
  std::vector<LayerMatch> chain = {std::move(first)};
  while (chain.size() < kLongestChain) {
    auto next = match_successor(site, chain.back(), gains);
    if (!next) break;
    chain.push_back(std::move(*next));
  }
  return chain;
}

std::vector<LayerMatch> usual_chain(const Site& site, LayerMatch first) {
  std::vector<LayerMatch> chain = longest_chain(site, std::move(first), likely_gains);
  if (chain.size() < kLongestChain) return chain;
  // A chain that has to be cut is cut at its smallest tensor.
  const auto smallest = std::min_element(chain.rbegin(), chain.rend() - 1, [](const auto& a, const auto& b) {
    return typical_output_bytes(a.shape) < typical_output_bytes(b.shape);
  });
  chain.erase(smallest.base(), chain.end());
  return chain;
}

Offer chain_offer(std::vector<LayerMatch> chain, Cutting cutting = {}, std::string_view remark = "") {
  Offer offer = {.kernel = "", .nodes = {}, .inputs = {chain[0].nodes[0]->inputs[0]}, .compile = {}};
  for (const LayerMatch& layer : chain) {
    offer.kernel += (offer.kernel.empty() ? "" : ">") + layer.name;
    offer.nodes.insert(offer.nodes.end(), layer.nodes.begin(), layer.nodes.end());
    for (const Value* input : {layer.residual, layer.data_zero, layer.factors}) {
      if (input != nullptr) offer.inputs.push_back(input);
    }
  }
  offer.kernel += remark;
  offer.compile = [chain = std::move(chain), cutting](WeightStore& store) {
    std::vector<MadeLayer> layers;
    layers.reserve(chain.size());
    int inputs = 1;
    for (const LayerMatch& layer : chain) {
      layers.push_back({layer.make(store), layer.shape, layer.residual != nullptr ? inputs++ : -1,
                        layer.data_zero != nullptr ? inputs++ : -1, layer.factors != nullptr ? inputs++ : -1,
                        layer.factors_stride, cutting});
    }
    return layers.size() == 1 ? make_single_kernel(std::move(layers[0])) : make_chain_kernel(std::move(layers));
  };
  return offer;
}

}  // namespace

std::optional<Offer> offer_layers(const Site& site) {
  auto first = match_layer(site);
  return first ? std::optional(chain_offer(usual_chain(site, std::move(*first)))) : std::nullopt;
}

std::vector<Offer> other_layer_offers(const Site& site) {
  const auto first = match_layer(site);
  if (!first) return {};
  const std::vector<LayerMatch> usual = usual_chain(site, *first);
  std::vector<Offer> offers;
  offers.push_back(chain_offer(usual, {.band_scale = 0.25}, "/short"));
  offers.push_back(chain_offer(usual, {.band_scale = 4}, "/long"));
  if (site.threads > 1) {
    offers.push_back(chain_offer({*first}, {.split = Cutting::Split::rows}, "/by_rows"));
    offers.push_back(chain_offer({*first}, {.split = Cutting::Split::channels}, "/by_channels"));
  }
  for (auto chain = longest_chain(site, *first, possibly_gains); !chain.empty(); chain.pop_back()) {
    if (chain.size() != usual.size()) offers.push_back(chain_offer(chain));
  }
  for (const bool winograd : {false, true}) {
    const auto other = match_layer({site.node, site.available, site.isa, site.threads, winograd});
    if (other && other->name != first->name) offers.push_back(chain_offer({*other}));
  }
  return offers;
}

}  // namespace proa::cpu
