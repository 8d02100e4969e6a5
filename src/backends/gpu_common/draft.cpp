#include "backends/gpu_common/draft.h"

#include <bit>
#include <utility>

#include "backends/gpu_common/dialect.h"
#include "ir/ops/movement.h"

namespace proa::gpu {

std::string_view type_name(DType dtype) {
  switch (dtype) {
    case DType::f32: return "float";
    case DType::i32: return "int";
    case DType::i64: return "i64";
    case DType::u8:
    case DType::boolean: return "unsigned char";
    default: return "";
  }
}

std::string literal(float value) { return fmt::format("FLOAT_BITS({:#x}u)", std::bit_cast<uint32_t>(value)); }

int lanes_dividing(Dim size, int64_t most) {
  int lanes = 1;
  while (2 * int64_t{lanes} <= most && floor_mod(size, 2 * int64_t{lanes}) == 0) lanes *= 2;
  return lanes;
}

SymShape broadcast_strides(const SymShape& from, const SymShape& to) {
  SymShape strides = dense_strides(from);
  const size_t missing = to.size() - from.size();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != to[missing + axis]) strides[axis] = strides[axis] * (1 - equal(from[axis], 1));
  }
  strides.insert(strides.begin(), missing, 0);
  return strides;
}

void Draft::add_buffer(std::string_view type, std::string_view name, Parameter parameter) {
  signature_ += fmt::format("{}BUFFER({}, {})", signature_.empty() ? "" : ", ", type, name);
  opening_ += fmt::format("OPEN({}, {}, {})\n", type, name, parameters_.size());
  parameters_.push_back(parameter);
}

void Draft::add_constant(std::string_view name, Weights weights) {
  constexpr size_t kMostPrefetched = size_t{1} << 18U;
  const size_t bytes = weights.constant->constant.byte_size();
  weights.parameter = parameters_.size();
  add_buffer(fmt::format("const {}", type_name(weights.constant->dtype())), name, {Parameter::Kind::weights});
  weights_.push_back(std::move(weights));
  if (bytes <= kMostPrefetched) opening_ += fmt::format("PREFETCH({}, {})\n", name, bytes);
}

std::string Draft::integer(Parameter parameter) {
  std::string name = fmt::format("size{}", parameters_.size());
  signature_ += fmt::format("{}const int {}", signature_.empty() ? "" : ", ", name);
  parameters_.push_back(parameter);
  return name;
}

std::string Draft::size(Dim dim) {
  // A literal 0 as a divisor would not compile, though the kernel never gets that far.
  if (dim.is_known() && dim != 0) return fmt::format("({})", static_cast<int32_t>(dim.value()));
  for (const auto& [known, name] : size_names_) {
    if (known == dim) return name;
  }
  return size_names_.emplace_back(dim, integer({Parameter::Kind::size, dim})).second;
}

std::string Draft::input(const Value* value) {
  std::string& name = input_names_[value];
  if (name.empty()) define_input(name = fmt::format("input{}", input_names_.size()), value);
  return name;
}

void Draft::define_input(std::string_view name, const Value* value) {
  if (value->is_constant()) {
    add_constant(name, {value, "transposed", {}, transposed});
    return;
  }
  add_buffer(fmt::format("const {}", type_name(value->dtype())), name, {Parameter::Kind::operand, std::ssize(inputs_)});
  inputs_.push_back(value);
}

std::string Draft::offset(std::string_view index, const SymShape& extents, const SymShape& strides) {
  std::string sum = "0";
  Dim inner = 1;
  for (size_t axis = extents.size(); axis > 0;) {
    // Neighbouring axes that continue one another count as one.
    Dim extent = 1;
    Dim stride = 0;
    for (; axis > 0; extent = extent * extents[--axis]) {
      if (extent == 1) stride = strides[axis - 1];
      if (extents[axis - 1] != 1 && strides[axis - 1] != extent * stride) break;
    }
    if (extent != 1 && stride != 0) {
      const std::string wrap = axis > 0 ? " % " + size(extent) : "";
      sum += fmt::format(" + (int)((unsigned)({}) / {}{}) * {}", index, size(inner), wrap, size(stride));
    }
    inner = inner * extent;
  }
  return "(" + sum + ")";
}

std::string Draft::element(const Value* value, std::string_view index, const SymShape& shape) {
  const std::string name = input(value);
  return fmt::format("{}[{}]", name, offset(index, shape, broadcast_strides(value->shape(), shape)));
}

void Draft::define(std::string_view name, std::string_view text) {
  definitions_ += fmt::format("#undef {}\n#define {} {}\n", name.substr(0, name.find('(')), name, text);
}

void Draft::define_weights(std::string_view name, const Value* value, std::string_view form, std::vector<int> axes,
                           Pack pack) {
  std::string described(form);
  for (const int axis : axes) described += fmt::format(" {}", axis);
  add_constant(name, {value, described, std::move(axes), pack});
}

bool Draft::names(const Parameter& parameter, const Value* input) const {
  return parameter.kind == Parameter::Kind::operand &&
         parameter.value == std::ranges::find(inputs_, input) - inputs_.begin() && !input->is_constant();
}

void Draft::prefer_halves(const Value* input) {
  for (Parameter& parameter : parameters_) {
    if (names(parameter, input)) parameter.prefers_halves = true;
  }
}

void Draft::map_matrix(const Value* input, Dim rows, int64_t columns, int64_t tile_rows) {
  const auto data =
      std::ranges::find_if(parameters_, [&](const Parameter& parameter) { return names(parameter, input); });
  matrix_ = {static_cast<size_t>(data - parameters_.begin()), parameters_.size(), columns, tile_rows};
  integer({Parameter::Kind::size, rows});
}

void Draft::define_fault() {
  add_buffer("int", "fault", {Parameter::Kind::fault});
  define("REPORT_BAD_INDEX()", fmt::format("*fault = {}", integer({Parameter::Kind::step})));
}

void Draft::launch(std::string_view name, int threads, std::array<Dim, 3> blocks, std::string_view body,
                   std::string_view helpers) {
  if (forms_.empty()) {
    add_buffer(type_name(output().dtype()), "y", {Parameter::Kind::operand, std::ssize(inputs_)});
    define("IS_INDEPENDENT", integer({Parameter::Kind::is_independent}));
  }
  define_size("RESIDENT_BLOCKS", resident_blocks);
  const Function function = {fmt::format("proa_{}", name), threads, shared_bytes, std::exchange(matrix_, {})};
  forms_.push_back({function,
                    fmt::format("{}{}{}\nKERNEL void proa_{}({} LAST_PARAMETERS) {{\n{}{}}}\n", kCommonSource,
                                definitions_, helpers, name, signature_, opening_, body),
                    {nullptr, blocks, parameters_}});
}

void Draft::launch_each(std::string_view name, Dim count, std::string_view body) {
  constexpr int kThreads = 256;
  const std::string guarded = fmt::format("AWAIT_INPUTS();\nif (ELEMENT >= {}) return;\n{}", size(count), body);
  launch(name, kThreads, {ceil_div(count, kThreads), 1, 1}, guarded);
}

Offer Draft::offer(GpuDevice& device) && {
  const std::string& name = forms_.front().function.name;
  Offer offer = {.kernel = name.substr(name.find('_') + 1) + remark,
                 .nodes = std::move(nodes),
                 .inputs = std::move(inputs_),
                 .compile = {}};
  offer.compile_for_device = [&device, forms = std::move(forms_), weights = std::move(weights_)] {
    DeviceKernel kernel;
    for (const auto& [function, source, unbound] : forms) {
      LaunchPattern& pattern = kernel.emplace_back(unbound);
      pattern.function = device.function(
          fmt::format("#define THREADS {}\n{}{}", function.threads, device.dialect(), source), function);
      for (const Weights& item : weights) {
        const Tensor& constant = item.constant->constant;
        pattern.parameters[item.parameter].weights =
            device.weights(constant, item.form, [&] { return item.pack(constant, item.axes); });
      }
    }
    return kernel;
  };
  return offer;
}

}  // namespace proa::gpu
