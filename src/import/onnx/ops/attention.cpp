#include <cmath>

#include "import/onnx/mappings.h"
#include "import/onnx/ops/heads.h"
#include "ir/build_control.h"
#include "ir/ops/conv.h"
#include "ir/ops/matmul.h"

// The default domain's operators for language models.
namespace proa::onnx {
namespace {

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kValidKeys };

Value* with_heads(const Call& c, size_t input, std::string_view count) {
  return c.input(input)->rank() == 4 ? c.input(input) : split_heads(c.b, c.input(input), c.positive(count));
}

Value* with_past(const Call& c, size_t input, size_t past) {
  Value* x = with_heads(c, input, "kv_num_heads");
  return c.has(past) ? concat(c.b, {c.input(past, 4), x}, 2) : x;
}

// From opset 24, a mask that is too short hides the keys past its end.
void add_mask(const Call& c, ScoreBias& bias, Dim keys) {
  Value* mask = with_rank(c.b, c.input(kMask), 4);
  const bool is_bool = mask->dtype() == DType::boolean;
  if (!is_bool && !is_float(mask->dtype())) mask = cast(c.b, mask, DType::f32);
  if (c.opset() >= 24) {
    Value* hidden = scalar(c.b, mask->dtype(), is_bool ? 0 : -INFINITY);
    c.b.require_at_least(keys, mask->dim(3), "the number of keys");
    mask = reshape(c.b, pad(c.b, mask, SymShape(4, 0), {0, 0, 0, max(keys - mask->dim(3), 0)}, hidden),
                   {mask->dim(0), mask->dim(1), mask->dim(2), keys});
  }
  is_bool ? bias.allow(mask) : bias.add(mask);
}

Value* attention_bias(const Call& c, const Value* q, Dim keys) {
  ScoreBias bias(c.b, q->dtype());
  if (c.has(kMask)) add_mask(c, bias, keys);
  const Expr key = iota(c.b, keys);
  Expr offset = key.size(c.has(kPastKey) ? c.input(kPastKey)->dim(2) : 0);
  if (c.has(kValidKeys)) {
    const Expr valid = key.with(along_axis(c.b, c.input(kValidKeys), 0, 4));
    bias.allow(is_less(key, valid));
    offset = valid - valid.size(q->dim(2));
  }
  const int64_t left = c.integer("left_window_size", -1);
  const int64_t right = c.flag("is_causal") ? 0 : c.integer("right_window_size", -1);
  const Expr query = iota(c.b, q->dim(2), 1) + offset;
  if (left >= 0) bias.allow(is_at_most(query - key, key.size(left)));
  if (right >= 0) bias.allow(is_at_most(key - query, key.size(right)));
  return bias.total();
}

Values attention(const Call& c) {
  Value* q = with_heads(c, kQuery, "q_num_heads");
  Value* k = with_past(c, kKey, kPastKey);
  Value* v = with_past(c, kValue, kPastValue);
  AttentionOptions options = {c.real("scale", 0), c.real("softcap", 0), attention_bias(c, q, k->dim(2))};
  const bool is_double = c.dtype("softmax_precision", DType::f32) == DType::f64;
  const auto precise = [&](Value* x) { return is_double && x != nullptr ? cast(c.b, x, DType::f64) : x; };
  options.bias = precise(options.bias);
  AttentionSteps steps = attend(c.b, precise(q), precise(k), v, options);
  if (options.bias != nullptr && (c.has(kMask) || c.has(kValidKeys) || c.integer("left_window_size", -1) >= 0)) {
    // A query that may see no key gives zeros.
    const Expr peak = Expr(c.b, options.bias).reduced(Reduction::max, -1);
    const Expr is_blind = is_equal(peak, peak.number(-INFINITY));
    for (Value** step : {&steps.weights, &steps.result}) {
      if (is_blind->is_constant() && std::ranges::count(is_blind->constant.to_ints(), 1) == 0) break;
      *step = is_blind.choose(peak.number(0), *step);
    }
  }
  Value* y = cast(c.b, steps.result, q->dtype());
  const std::array shown = {steps.scores, steps.capped, steps.biased, steps.weights};
  const int64_t mode = c.integer("qk_matmul_output_mode", 0);
  check_model(mode >= 0 && mode < std::ssize(shown), "expected qk_matmul_output_mode to be 0 to 3, got {}", mode);
  return {c.input(kQuery)->rank() == 4 ? y : merge_heads(c.b, y), k, v, cast(c.b, shown[mode], q->dtype())};
}

Value* rotary_embedding(const Call& c) {
  Value* x = with_heads(c, 0, "num_heads");
  const int64_t rotated = c.integer("rotary_embedding_dim", 0);
  const auto table = [&](size_t input) {
    Value* rows = c.has(3) ? gather(c.b, c.input(input), c.input(3), 0) : c.input(input);
    return narrow(c.b, rows, -1, 0, floor_div(rotated != 0 ? rotated : x->dim(3), 2));
  };
  Value* cosine = table(1);
  Value* y = rotate(c.b, x, cosine, table(2), c.flag("interleaved"));
  return c.input(0)->rank() == 4 ? y : merge_heads(c.b, y);
}

Values causal_conv_with_state(const Call& c) {
  Value* x = c.input(0, 3);
  const Window window = {{.size = c.input(1, 3)->dim(2).value(), .dilation = c.positive("dilation", 1)}};
  check_window(window);
  const int64_t history = window[0].span() - 1;
  Value* past = c.has(3) ? c.input(3, 3) : filled(c.b, x->dtype(), {x->dim(0), x->dim(1), history}, 0);
  c.b.require_equal(past->dim(2), history, "the length of the state");
  Value* all = concat(c.b, {past, x}, 2);
  Value* state = narrow(c.b, all, 2, x->dim(2), history);
  if (x->dim(2) == 0) return {x, state};
  const auto wide = [&](Value* value) { return value != nullptr ? Expr(c.b, value).widened().value : nullptr; };
  Value* y = c.b.emit(Conv{window, c.input(1)->dim(0).value()},
                      {to_channels_last(c.b, wide(all)), wide(c.input(1)), wide(c.optional(2))});
  if (c.choice("activation", {"none", "silu", "swish"}) != 0) y = map(c.b, MapOp::silu, {y});
  return {to_channels_first(c.b, cast(c.b, y, x->dtype())), state};
}

// [batch, tokens, heads * size] as float32 [batch, tokens, groups, heads in a group, size]. Too few heads repeat.
Value* by_state_head(Builder& b, Value* x, Dim heads, int64_t groups) {
  const Dim size = floor_div(x->dim(2), heads);
  const Dim repeats = max(floor_div(groups, heads), 1);
  x = reshape(b, cast(b, x, DType::f32), {x->dim(0), x->dim(1), heads, 1, size});
  x = expand(b, x, {x->dim(0), x->dim(1), heads, repeats, size});
  return reshape(b, x, {x->dim(0), x->dim(1), groups, floor_div(heads * repeats, groups), size});
}

Values linear_attention(const Call& c) {
  const int64_t groups = c.positive(c.integer("v_num_heads", 0) != 0 ? "v_num_heads" : "kv_num_heads");
  const int rule = c.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
  Value* q = by_state_head(c.b, c.input(0, 3), c.positive("q_num_heads"), groups);
  Value* k = by_state_head(c.b, c.input(1, 3), c.positive("kv_num_heads"), groups);
  Value* v = by_state_head(c.b, c.input(2, 3), groups, groups);
  Value* decay = rule < 2 ? move_axis(c.b, by_state_head(c.b, c.input(4, 3), groups, groups), 4, 3) : nullptr;
  Value* rate = rule % 2 == 0 ? by_state_head(c.b, c.input(5, 3), c.input(5)->dim(2), groups) : nullptr;
  const auto step = [&](Builder& b, Value* token, const Values& carried) -> Values {
    const auto now = [&](Value* x) { return Expr(b, gather(b, x, token, 1)); };
    Expr state(b, carried[0]);
    if (decay != nullptr) state = state * now(decay).apply(MapOp::exp);
    const Expr key = now(k);
    const Expr update = rate != nullptr ? (now(v) - matmul(b, key, state)) * now(rate) : now(v);
    state = state + update * move_axis(b, key, 3, 2);
    Values results = {scalar(b, DType::boolean, 1), state, matmul(b, now(q), state)};
    if (c.wants(2)) results.push_back(state);
    return results;
  };
  Value* initial = c.has(3) ? cast(c.b, c.input(3, 4), DType::f32)
                            : filled(c.b, DType::f32, {q->dim(0), groups, k->dim(4), v->dim(4)}, 0);
  const Values results = build_loop(c.b, size_scalar(c.b, q->dim(1)), nullptr, {initial}, step);
  const Expr read =
      Expr(c.b, move_axis(c.b, results[1], 0, 1)).shaped({q->dim(0), q->dim(1), groups * q->dim(3) * v->dim(4)});
  const float scale = c.real("scale", 0);
  const Expr y = scale != 0 ? read * scale : read * read.size(k->dim(4)).apply(MapOp::rsqrt);
  const DType state_type = c.input(c.has(3) ? 3 : 0)->dtype();
  return {y.to(c.input(0)->dtype()), cast(c.b, results[0], state_type),
          c.wants(2) ? cast(c.b, move_axis(c.b, results[2], 0, 1), state_type) : nullptr};
}

// One row at a time, so that only the selected matrices of one row are ever copied.
Value* grouped_matmul(const Call& c) {
  Value* x = c.input(0, 2);
  Value* groups = c.input(2, 2);
  c.b.require_equal(groups->dim(0), x->dim(0), "the number of rows of group indices");
  const auto step = [&](Builder& b, Value* row, const Values&) -> Values {
    Value* chosen = gather(b, c.input(1, 3), gather(b, groups, row, 0), 0);
    Value* y = b.emit(MatMul{.transpose_b = c.flag("transB")}, {unsqueeze(b, gather(b, x, row, 0), 0), chosen});
    return {scalar(b, DType::boolean, 1), squeeze(b, y, 1)};
  };
  const Expr y(c.b, build_loop(c.b, size_scalar(c.b, x->dim(0)), nullptr, {}, step)[0]);
  return c.has(3) ? y + gather(c.b, c.input(3, 2), groups, 0) : y;
}

constexpr Mapping kMappings[] = {
    {"Attention", 23, attention},
    {"CausalConvWithState", 27, causal_conv_with_state},
    {"GroupedMatMul", 29, grouped_matmul},
    {"LinearAttention", 27, linear_attention},
    {"RotaryEmbedding", 23, rotary_embedding},
};

}  // namespace

Mappings attention_mappings() { return kMappings; }

}  // namespace proa::onnx
