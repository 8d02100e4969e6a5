#include "backend/expression.h"
#include "backends/gpu_common/generators.h"

namespace proa::gpu {
namespace {

// In these formats, {0} to {2} are the operands, {3} and {4} alpha and beta, and {5} the operation's name.

std::string_view float_format(MapOp op) {
  switch (op) {
    case MapOp::abs: return "fabs({0})";
    case MapOp::neg: return "-{0}";
    case MapOp::sign: return "{0} > 0 ? 1.0f : {0} < 0 ? -1.0f : {0}";
    case MapOp::round_even: return "rint({0})";
    case MapOp::round_away: return "round({0})";
    case MapOp::reciprocal: return "1.0f / {0}";
    case MapOp::softplus: return "greatest({0}, 0.0f) + log1p(exp(-fabs({0})))";
    case MapOp::silu: return "{0} * sigmoid({0})";
    case MapOp::gelu: return "gelu({0})";
    case MapOp::gelu_tanh: return "{0} * sigmoid(1.5957691f * ({0} + 0.044715f * {0} * {0} * {0}))";
    case MapOp::elu: return "{0} < 0 ? {3} * expm1({0}) : {0}";
    case MapOp::clamp: return "clamped({0}, {3}, {4})";
    case MapOp::hard_sigmoid: return "clamped(fma({3}, {0}, {4}), 0.0f, 1.0f)";
    case MapOp::hard_swish: return "{0} * clamped(({0} + 3.0f) * (1.0f / 6.0f), 0.0f, 1.0f)";
    case MapOp::is_nan: return "{0} != {0}";
    case MapOp::add: return "{0} + {1}";
    case MapOp::sub: return "{0} - {1}";
    case MapOp::mul: return "{0} * {1}";
    case MapOp::div: return "{0} / {1}";
    case MapOp::min: return "least({0}, {1})";
    case MapOp::max: return "greatest({0}, {1})";
    case MapOp::prelu: return "{0} < 0 ? {0} * {1} : {0}";
    case MapOp::floor_div:
    case MapOp::mod: return "";
    // The others are library functions of the same name.
    default: return arity(op) == 1 ? "{5}({0})" : arity(op) == 2 ? "{5}({0}, {1})" : "";
  }
}

// What can fail, such as a division, stays on the host.
std::string_view integer_format(MapOp op, DType dtype) {
  switch (op) {
    case MapOp::neg: return "-(u64){0}";
    case MapOp::add: return "(u64){0} + {1}";
    case MapOp::sub: return "(u64){0} - {1}";
    case MapOp::mul: return "(u64){0} * {1}";
    case MapOp::min: return "{0} < {1} ? {0} : {1}";
    case MapOp::max: return "{0} < {1} ? {1} : {0}";
    case MapOp::bit_not: return dtype == DType::boolean ? "!{0}" : "~{0}";
    case MapOp::bit_and: return "{0} & {1}";
    case MapOp::bit_or: return "{0} | {1}";
    case MapOp::bit_xor: return "{0} ^ {1}";
    default: return "";
  }
}

std::string_view cast_format(DType from, DType to) {
  if (to == DType::boolean) return "{0} != 0";
  if (!is_float(from) || is_float(to)) return "{0}";
  if (to == DType::u8) return "{0} > 0 ? least({0}, 255.0f) : 0.0f";
  if (to == DType::i32) return "{0} >= 0x1p31f ? 0x7fffffff : {0} != {0} ? 0 : (int)greatest({0}, -0x1p31f)";
  return "{0} >= 0x1p63f ? 0x7fffffffffffffff : {0} != {0} ? 0 : (i64)greatest({0}, -0x1p63f)";
}

// Empty where the node is not a Map that kernels can compute.
std::string_view format_of(const Node& node) {
  const Map* map = node.op.as<Map>();
  const auto is_known = [](const Value* value) { return !type_name(value->dtype()).empty(); };
  if (map == nullptr || !is_known(node.output()) || !std::ranges::all_of(node.inputs, is_known)) return "";
  const DType dtype = node.inputs[0]->dtype();
  switch (map->op) {
    case MapOp::cast: return cast_format(dtype, map->to);
    case MapOp::select: return "{0} ? {1} : {2}";
    case MapOp::equal: return "{0} == {1}";
    case MapOp::less: return "{0} < {1}";
    case MapOp::less_equal: return "{0} <= {1}";
    default: return is_float(dtype) ? float_format(map->op) : integer_format(map->op, dtype);
  }
}

Expression fuse(const Node& first, const Draft& draft) {
  return fuse_maps(first, [&](const Node& node) { return draft.available(node) && !format_of(node).empty(); });
}

// Statements that leave one element of the expression in `result`.
std::string expression_code(const Expression& expression, FunctionRef<std::string(const Value*)> element_of,
                            std::string_view result) {
  std::string code;
  size_t term = 0;
  const auto add_term = [&](std::string_view value) {
    code += fmt::format("const {} t{} = {}; ", type_name(expression.term_dtype(term)), term, value);
    ++term;
  };
  for (const Value* input : expression.inputs) {
    if (input->dtype() == DType::f32 && input->scalar()) {
      add_term(literal(static_cast<float>(*input->scalar())));
      continue;
    }
    const std::string element = element_of(input);
    add_term(input->dtype() == DType::boolean ? element + " != 0" : element);
  }
  for (size_t index = 0; index < expression.nodes.size(); ++index) {
    const Expression::Operation& operation = expression.operations[index];
    const auto operand = [&](size_t position) { return fmt::format("t{}", operation.operands[position]); };
    add_term(fmt::format(fmt::runtime(format_of(*expression.nodes[index])), operand(0), operand(1), operand(2),
                         literal(operation.map.alpha), literal(operation.map.beta), map_op_name(operation.map.op)));
  }
  return code + fmt::format("{} = t{};", result, term - 1);
}

// The Maps that alone read `value`, and give a result of its type.
std::optional<Expression> following_maps(const Draft& draft, const Value& value) {
  if (value.output_uses > 0 || value.users.empty()) return std::nullopt;
  const Node& first = *value.users[0];
  if (!draft.available(first) || format_of(first).empty()) return std::nullopt;
  Expression expression = fuse(first, draft);
  const auto is_inside = [&](const Node* user) { return std::ranges::count(expression.nodes, user) > 0; };
  if (expression.output()->type != value.type || !std::ranges::all_of(value.users, is_inside)) return std::nullopt;
  return expression;
}

}  // namespace

bool generate_map(Draft& draft) {
  if (format_of(draft.node()).empty()) return false;
  const Expression expression = fuse(draft.node(), draft);
  draft.nodes = expression.nodes;
  const auto element_of = [&](const Value* input) { return draft.element(input, "at", draft.output().shape()); };
  draft.launch_each("map", draft.output().count(),
                    fmt::format("const int at = ELEMENT;\n{}\n", expression_code(expression, element_of, "y[at]")));
  return true;
}

std::string read_lanes(Draft& draft, const Value* value, std::string_view array) {
  const SymShape& shape = draft.node().output()->shape();
  if (value->dtype() != DType::f32 || value->rank() == 0 || value->dim(-1) != shape.back()) {
    return fmt::format("EACH_LANE {}[lane] = {}; ", array, draft.element(value, "(at) + lane", shape));
  }
  const std::string name = draft.input(value);
  return fmt::format("READ({}, {}, {}); ", array, name,
                     draft.offset("at", shape, broadcast_strides(value->shape(), shape)));
}

void define_epilogue(Draft& draft, const Value* bias, int lanes) {
  const Value& sums = draft.output();
  std::string operands = "char none; ";
  std::string fetch;
  int count = 0;
  const auto element_of = [&](const Value* value) -> std::string {
    if (value == &sums) return "held[lane]";
    operands += fmt::format("{} operand{}[LANES]; ", type_name(value->dtype()), ++count);
    fetch += read_lanes(draft, value, fmt::format("fetched.operand{}", count));
    return fmt::format("fetched.operand{}[lane]", count);
  };
  std::string code = bias != nullptr ? fmt::format("held[lane] += {}; ", element_of(bias)) : "";
  if (const auto expression = following_maps(draft, sums)) {
    draft.nodes.insert(draft.nodes.end(), expression->nodes.begin(), expression->nodes.end());
    code += expression_code(*expression, element_of, "held[lane]");
  }
  draft.define_size("LANES", lanes);
  draft.define("OPERANDS", operands);
  draft.define("FETCH(fetched, at)", fmt::format("{{ {} }}", fetch));
  draft.define("APPLY(fetched, held)", fmt::format("EACH_LANE {{ {} }}", code));
}

}  // namespace proa::gpu
