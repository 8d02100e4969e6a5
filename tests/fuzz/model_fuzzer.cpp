// Loads, plans and runs a model of any format, on inputs and with options that follow from its bytes.

#include <proa/requests.h>

#include <cstring>
#include <limits>
#include <random>

#include "fuzzer.h"

namespace {

constexpr size_t kMostBytes = 1 << 20;
constexpr int64_t kMostMacs = 2'000'000;

template <class T>
void fill(std::vector<std::byte>& bytes, std::minstd_rand& random, std::initializer_list<T> odd_values) {
  const bool has_odd_values = random() % 4 == 0;
  for (size_t at = 0; at < bytes.size(); at += sizeof(T)) {
    const T value =
        has_odd_values && random() % 2 == 0 ? odd_values.begin()[random() % odd_values.size()] : T(random() % 3);
    std::memcpy(&bytes[at], &value, sizeof(T));
  }
}

// False where it would be too large.
bool make_up(const proa_port& port, std::minstd_rand& random, int64_t free_size, std::vector<std::byte>& bytes,
             proa_tensor& tensor) {
  std::vector<int64_t> shape;
  double bits = double(proa_dtype_bits(port.dtype));
  for (const int64_t size : proa::shape_of(port)) bits *= double(shape.emplace_back(size >= 0 ? size : free_size));
  if (bits > 8 * kMostBytes) return false;
  bytes.resize((size_t(bits) + 7) / 8);
  constexpr float infinity = std::numeric_limits<float>::infinity();
  switch (port.dtype) {
    case PROA_FLOAT32:
      fill<float>(bytes, random, {-1, 0.5, 1e30F, -1e30F, 1e-42F, infinity, infinity - infinity});
      break;
    case PROA_INT64: fill<int64_t>(bytes, random, {-1, -3, 7, 1 << 30, int64_t{1} << 40, INT64_MAX, INT64_MIN}); break;
    case PROA_INT32: fill<int32_t>(bytes, random, {-1, -3, 7, 1 << 16, INT32_MAX, INT32_MIN}); break;
    default: fill<uint8_t>(bytes, random, {127, 128, 255});
  }
  tensor = proa::view(bytes.data(), bytes.size(), port.dtype, shape);
  return true;
}

void run(proa::Context& context, std::minstd_rand& random) {
  const std::vector<proa_port> ports = context.model().inputs();
  std::vector<std::vector<std::byte>> memory(ports.size());
  std::vector<proa_tensor> inputs(ports.size());
  const auto free_size = int64_t(random() % 6);
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!make_up(ports[i], random, free_size, memory[i], inputs[i])) return;
  }
  const proa::Inspection inspection = context.model().inspect(inputs);
  for (const proa_node_info& node : std::span(inspection->nodes, inspection->node_count)) {
    if (node.macs > kMostMacs) return;
  }
  std::vector<proa_tensor> outputs(proa_model_output_count(context.model().get()));
  const proa_interrupt when_long = {[](void*) { return 1; }, nullptr};
  proa::check(
      proa_context_run_until(context.get(), inputs.data(), inputs.size(), outputs.data(), outputs.size(), &when_long));
  for (const proa_tensor& output : outputs) proa_free(output.data);
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::minstd_rand random(std::hash<std::string_view>()({reinterpret_cast<const char*>(data), size}));
  proa::Options options = {{"limits", "memory=8M"}, {"limits", "nodes=4K"}, {"limits", "folding=2M"}, {"seed", "1"}};
  options.set("threads", random() % 4 == 0 ? "2" : "1");
  if (random() % 4 == 0) options.set("backends", "reference");
  if (random() % 8 == 0) options.set("rewrites", "off");
  if (random() % 8 == 0) options.set("executor", "dataflow");
  return expect_result_or_refusal([&] {
    proa::Context context(proa::Model(std::as_bytes(std::span(data, size)), options));
    for (int turn = 0; turn < 2; ++turn) expect_result_or_refusal([&] { run(context, random); });
  });
}
