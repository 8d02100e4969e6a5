#include "ir/attributes.h"

#include <fmt/ranges.h>

#include "ir/ops/attention.h"
#include "ir/ops/gather.h"
#include "ir/ops/matmul.h"
#include "ir/ops/movement.h"
#include "ir/ops/normalize.h"
#include "ir/ops/pool.h"
#include "ir/ops/recurrent.h"
#include "ir/ops/reduce.h"
#include "ir/ops/requantize.h"
#include "ir/ops/resize.h"

namespace proa {
namespace {

using Integers = std::vector<int64_t>;

int64_t fixed(Dim dim) { return dim.is_known() ? dim.value() : -1; }
NamedAttribute whole(const char* name, auto value) { return {name, static_cast<int64_t>(value)}; }
NamedAttribute list(const char* name, const auto& values) { return {name, Integers(values.begin(), values.end())}; }

NamedAttributes with_window(const Window& window, NamedAttributes others) {
  const auto add = [&](const char* name, auto field) {
    Integers values;
    for (const WindowAxis& axis : window) values.push_back(fixed(axis.*field));
    others.push_back({name, std::move(values)});
  };
  add("size", &WindowAxis::size);
  add("stride", &WindowAxis::stride);
  add("dilation", &WindowAxis::dilation);
  add("before", &WindowAxis::before);
  add("after", &WindowAxis::after);
  return others;
}

template <class Convolution>
NamedAttributes of_convolution(const Convolution& op) {
  return with_window(op.window, {whole("groups", op.groups), whole("output_axis", op.filter.output_axis),
                                 whole("input_axis", op.filter.input_axis)});
}

NamedAttributes of(const Conv& op) { return of_convolution(op); }
NamedAttributes of(const ConvTranspose& op) { return of_convolution(op); }
NamedAttributes of(const Map& op) {
  return {{"op", std::string(map_op_name(op.op))}, {"alpha", double{op.alpha}}, {"beta", double{op.beta}}};
}
NamedAttributes of(const MatMul& op) {
  return {whole("transpose_a", op.transpose_a), whole("transpose_b", op.transpose_b)};
}
NamedAttributes of(const Pool& op) {
  constexpr std::array kKinds = {"max", "average", "sum"};
  return with_window(op.window, {{"kind", std::string(kKinds.at(static_cast<size_t>(op.kind)))},
                                 whole("ceil_mode", op.ceil_mode),
                                 whole("count_padding", op.count_padding)});
}
NamedAttributes of(const Softmax& op) { return {whole("axis", op.axis), whole("log", op.log)}; }
NamedAttributes of(const Norm& op) {
  return {list("axes", op.axes), {"epsilon", double{op.epsilon}}, whole("centered", op.centered)};
}
NamedAttributes of(const Gather& op) { return {whole("axis", op.axis), whole("batch_axes", op.batch_axes)}; }
NamedAttributes of(const Reduce& op) { return {whole("kind", op.kind), list("axes", op.axes)}; }
NamedAttributes of(const ArgReduce& op) { return {whole("axis", op.axis)}; }
NamedAttributes of(const Cumulate& op) { return {whole("axis", op.axis)}; }
NamedAttributes of(const TopK& op) { return {whole("axis", op.axis)}; }
NamedAttributes of(const GatherElements& op) { return {whole("axis", op.axis)}; }
NamedAttributes of(const Attention& op) { return {list("heads_first", op.heads_first)}; }
NamedAttributes of(const Recurrent& op) { return {whole("cell", op.cell)}; }
NamedAttributes of(const Resize& op) { return {whole("method", op.method), whole("antialias", op.antialias)}; }
NamedAttributes of(const Requantize& op) { return {whole("rounding", op.rounding)}; }
NamedAttributes of(const Copy& op) {
  Integers last_strides;
  for (const Copy::Region& region : op.regions) {
    if (region.extents.empty()) continue;
    last_strides.insert(last_strides.end(), {fixed(region.source_strides.back()), fixed(region.target_strides.back())});
  }
  return {{"last_strides", std::move(last_strides)}};
}

template <class... Operators>
NamedAttributes of_any(const Op& op) {
  NamedAttributes found;
  ((op.as<Operators>() != nullptr ? void(found = of(*op.as<Operators>())) : void()), ...);
  return found;
}

}  // namespace

NamedAttributes attributes_of(const Op& op) {
  return of_any<Conv, ConvTranspose, Map, MatMul, Pool, Softmax, Norm, Gather, Reduce, ArgReduce, Cumulate, TopK,
                GatherElements, Attention, Recurrent, Resize, Requantize, Copy>(op);
}

std::string to_string(const Op& op) {
  std::string text(op.name());
  for (const NamedAttribute& attribute : attributes_of(op)) {
    std::visit([&](const auto& value) { text += fmt::format(" {}={}", attribute.name, value); }, attribute.value);
  }
  return text;
}

}  // namespace proa
