#include "backends/cuda/tensor_core_kernels.h"
#include "ir/ops/attention.h"

// KEY_WARPS warps take 16 queries of one head. They take turns at stretches of 16 keys, each with a running softmax of
// its own, and merge at the end. A sum does not care about the order of its terms, so operands go from memory straight
// into whichever places of mma's fragments make the loads wide. Operands that all lie in float16 are multiplied so.
namespace proa::gpu {
namespace {

constexpr std::string_view kHelpers = R"(
#define WARPS (THREADS / 32)
#define MMA(types) asm("mma.sync.aligned." types " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
  : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1))

FUNCTION void multiply_floats(float (&d)[4], uint4 a, unsigned b0, unsigned b1) { MMA("m16n8k8.row.col.f32.tf32.tf32.f32"); }

// A word holds two halves, or a float.
template <bool halves> FUNCTION void multiply(float (&d)[4], uint4 a, unsigned b0, unsigned b1) {
  if constexpr (halves) {
    MMA("m16n8k16.row.col.f32.f16.f16.f32");
  } else {
    const float4 left = make_float4(FLOAT_BITS(a.x), FLOAT_BITS(a.y), FLOAT_BITS(a.z), FLOAT_BITS(a.w));
    multiply_floats(d, low_parts(left), high_part(FLOAT_BITS(b0)), high_part(FLOAT_BITS(b1)));
    multiply_floats(d, high_parts(left), low_part(FLOAT_BITS(b0)), low_part(FLOAT_BITS(b1)));
    multiply_floats(d, high_parts(left), high_part(FLOAT_BITS(b0)), high_part(FLOAT_BITS(b1)));
  }
}

template <bool halves, int count, class Reader> FUNCTION void read_words(unsigned (&words)[count], Reader x) {
  if constexpr (halves) {
    load_words<count>(words, address_of(x));
  } else {
    float values[count];
    READ(values, x, 0);
    UNROLLED for (int i = 0; i < count; ++i) words[i] = __float_as_uint(values[i]);
  }
}

// Keeps exp(x - peak) at 0 while all that a row has met is masked.
FUNCTION float base_of(float peak) { return peak == -INF ? 0.0f : peak; }
)";

constexpr std::string_view kBody = R"(
  constexpr int chunk = KEY_SIZE + VALUE_SIZE <= 128 ? 64 : 32;
  __shared__ __align__(16) union {
    float partial[WARPS][16][VALUE_SIZE + 4];
    struct { unsigned short keys[chunk][KEY_SIZE | 32], values[chunk][VALUE_SIZE + 8]; } chunks[KEY_WARPS == 1 ? 2 : 1];
  } memory;
  auto& partial = memory.partial;
  __shared__ float peaks[WARPS][16], totals[WARPS][16];
  const int warp = THREAD / 32, line = THREAD % 32 / 4, quarter = THREAD % 4;
  const int block_queries = 16 * WARPS / KEY_WARPS, blocks = (QUERIES + block_queries - 1) / block_queries;
  const int top = BLOCK_X % blocks * block_queries + warp / KEY_WARPS * 16, head = BLOCK_X / blocks % HEADS, batch = BLOCK_X / blocks / HEADS;
  const int queries[2] = {min(top + line, QUERIES - 1), min(top + line + 8, QUERIES - 1)};
  constexpr bool halves = KEY_SIZE % 32 == 0 && kIsHalfReader<decltype(Q(0, 0, 0))> && kIsHalfReader<decltype(K(0, 0, 0))> &&
                          kIsHalfReader<decltype(V(0, 0, 0))>;
  constexpr int per_load = halves ? 8 : 4, loads = KEY_SIZE / (4 * per_load);
  auto exponential = [](float x) { return halves ? quick_exp2(LOG2_E * x) : exp(x); };
  float peak[2] = {-INF, -INF}, total[2] = {}, results[VALUE_SIZE / 8][4] = {};
  AWAIT_INPUTS();

  // Warps that read the same halves bring them to shared memory together, a chunk ahead.
  constexpr bool stages = halves && KEY_WARPS == 1;
  auto load_chunk = [&](int first) {
    auto copy = [&](auto& rows, int pieces, auto row_of) {
      for (unsigned i = THREAD; i < chunk * pieces && first < KEYS; i += THREADS) {
        start_copy<16>(__cvta_generic_to_shared(&rows[i / pieces][i % pieces * 8]), address_of(row_of(min(first + (int)i / pieces, KEYS - 1)) + i % pieces * 8));
      }
    };
    copy(memory.chunks[first / chunk % 2].keys, KEY_SIZE / 8, [&](int key) { return K(batch, head, key); });
    copy(memory.chunks[first / chunk % 2].values, VALUE_SIZE / 8, [&](int key) { return V(batch, head, key); });
    end_copies();
  };
  auto key_row = [&](auto first, int key) {
    if constexpr (stages) return HalfReader{memory.chunks[first / chunk % 2].keys[first % chunk + key]};
    else return K(batch, head, min((int)first + key, KEYS - 1));
  };
  auto value_row = [&](auto first, int key) {
    if constexpr (stages) return HalfReader{memory.chunks[first / chunk % 2].values[first % chunk + key]};
    else return V(batch, head, min((int)first + key, KEYS - 1));
  };
  if (stages) load_chunk(0);

  unsigned query_words[loads][2][4];
  auto load_queries = [&](int i) {
    UNROLLED for (int row = 0; row < 2; ++row) read_words<halves>(query_words[i][row], Q(batch, head, queries[row]) + (4 * i + quarter) * per_load);
  };
  // Floats would take too many registers.
  UNROLLED for (int i = 0; i < loads && halves; ++i) load_queries(i);
  _Pragma("unroll 1") for (int first = warp % KEY_WARPS * 16; first < KEYS; first += KEY_WARPS * 16) {
    if (stages && first % chunk == 0) {
      await_copies_but<0>();
      SYNC();
      load_chunk(first + chunk);
    }
    if (top >= QUERIES) continue;
    float scores[2][4] = {};
    UNROLLED for (int i = 0; i < loads; ++i) {
      if (!halves) load_queries(i);
      const unsigned *const upper = query_words[i][0], *const lower = query_words[i][1];
      UNROLLED for (int half = 0; half < 2; ++half) {
        unsigned key[4];
        read_words<halves>(key, key_row(first, 8 * half + line) + (4 * i + quarter) * per_load);
        multiply<halves>(scores[half], make_uint4(upper[0], lower[0], upper[1], lower[1]), key[0], key[1]);
        multiply<halves>(scores[half], make_uint4(upper[2], lower[2], upper[3], lower[3]), key[2], key[3]);
      }
    }
    unsigned values[VALUE_SIZE / 32][4][halves ? 2 : 4];
    UNROLLED for (int i = 0; i < VALUE_SIZE / 8; ++i) {
      read_words<halves>(values[i / 4][i % 4], value_row(first, i % 4 / 2 * 8 + 2 * quarter + i % 2) + (i / 4 * 32 + 4 * line));
    }

    float fading[2];
    UNROLLED for (int row = 0; row < 2; ++row) {
      float highest = peak[row];
      UNROLLED for (int i = 0; i < 4; ++i) {
        const int key = first + i / 2 * 8 + 2 * quarter + i % 2;
        float& score = scores[i / 2][2 * row + i % 2];
        score = key < KEYS ? fma(score, SCALE, MASK(batch, head, queries[row], key)) : -INF;
        highest = fmax(highest, score);
      }
      highest = fmax(highest, __shfl_xor_sync(~0u, highest, 1));
      highest = fmax(highest, __shfl_xor_sync(~0u, highest, 2));
      fading[row] = exponential(peak[row] - base_of(highest));
      peak[row] = highest;
      total[row] *= fading[row];
      UNROLLED for (int i = 0; i < 4; ++i) {
        float& score = scores[i / 2][2 * row + i % 2];
        total[row] += score = exponential(score - base_of(highest));
      }
    }

    if (halves && __any_sync(~0u, fading[0] != 1.0f || fading[1] != 1.0f)) {
      UNROLLED for (int i = 0; i < VALUE_SIZE / 2; ++i) results[i / 4][i % 4] *= fading[i % 4 / 2];
    }
    UNROLLED for (int i = 0; i < VALUE_SIZE / 8; ++i) {
      const auto& of_key = values[i / 4];
      if constexpr (halves) {
        auto pair = [&](int half) { return __byte_perm(of_key[2 * half][i % 4 / 2], of_key[2 * half + 1][i % 4 / 2], i % 2 ? 0x7632 : 0x5410); };
        auto weights = [&](int j) { return to_halves(scores[j / 2][j % 2 * 2], scores[j / 2][j % 2 * 2 + 1]); };
        multiply<true>(results[i], make_uint4(weights(0), weights(1), weights(2), weights(3)), pair(0), pair(1));
      } else {
        float d[4] = {};
        UNROLLED for (int half = 0; half < 2; ++half) {
          auto weight = [&](int j) { return __float_as_uint(scores[half][j]); };
          multiply<false>(d, make_uint4(weight(0), weight(2), weight(1), weight(3)), of_key[2 * half][i % 4], of_key[2 * half + 1][i % 4]);
        }
        UNROLLED for (int j = 0; j < 4; ++j) results[i][j] = fma(results[i][j], fading[j / 2], d[j]);
      }
    }
  }

  if (stages) SYNC();
  UNROLLED for (int row = 0; row < 2; ++row) {
    total[row] += __shfl_xor_sync(~0u, total[row], 1);
    total[row] += __shfl_xor_sync(~0u, total[row], 2);
    if (quarter == 0) peaks[warp][line + 8 * row] = peak[row], totals[warp][line + 8 * row] = total[row];
    UNROLLED for (int i = 0; i < VALUE_SIZE / 16; ++i) {
      const int j = 2 * row + i % 2;
      const auto* const four = results + i / 2 * 4;
      *(float4*)&partial[warp][line + 8 * row][i / 2 * 32 + 8 * quarter + i % 2 * 4] = make_float4(four[0][j], four[1][j], four[2][j], four[3][j]);
    }
  }
  if (KEY_WARPS == 1) __syncwarp();
  else SYNC();

  _Pragma("unroll 1") for (int four = THREAD % (32 * KEY_WARPS); four < 4 * VALUE_SIZE; four += 32 * KEY_WARPS) {
    const int row = four / (VALUE_SIZE / 4), column = four % (VALUE_SIZE / 4) * 4, query = top + row, leader = warp - warp % KEY_WARPS;
    if (query >= QUERIES) break;
    float highest = -INF, sum = 0.0f, result[4] = {};
    UNROLLED for (int i = 0; i < KEY_WARPS; ++i) highest = fmax(highest, peaks[leader + i][row]);
    UNROLLED for (int i = 0; i < KEY_WARPS; ++i) {
      const float share = KEY_WARPS > 1 ? exponential(peaks[leader + i][row] - highest) : 1.0f;
      float part[4];
      READ(part, (const float*)partial[leader + i][row], column);
      sum = fma(share, totals[leader + i][row], sum);
      UNROLLED for (int j = 0; j < 4; ++j) result[j] = fma(share, part[j], result[j]);
    }
    const float factor = halves ? quick_reciprocal(sum) : 1.0f / sum;
    UNROLLED for (int j = 0; j < 4; ++j) result[j] *= factor;
    if (!is_finite(result[0] + result[1] + result[2] + result[3])) {
      float peak = -INF, total = 0.0f;
      UNROLLED for (int j = 0; j < 4; ++j) result[j] = 0.0f;
      _Pragma("unroll 1") for (int key = 0; key < KEYS; ++key) {
        float score = 0.0f;
        _Pragma("unroll 1") for (int i = 0; i < KEY_SIZE; ++i) score = fma(Q(batch, head, query)[i], K(batch, head, key)[i], score);
        score = score * SCALE + MASK(batch, head, query, key);
        const float base = base_of(greatest(peak, score)), fading = exp(peak - base), weight = exp(score - base);
        total = fma(total, fading, weight);
        UNROLLED for (int j = 0; j < 4; ++j) result[j] = fma(result[j], fading, weight * V(batch, head, key)[column + j]);
        peak = greatest(peak, score);
      }
      UNROLLED for (int j = 0; j < 4; ++j) result[j] = KEYS > 0 && (total > 0.0f || !ZEROES_NAN) ? result[j] / total : 0.0f;
    }
    WRITE(y, ((batch * QUERIES + query) * HEADS + head) * VALUE_SIZE + column, result);
  }
)";

bool is_small_multiple(Dim size, int64_t of) {
  return size.is_known() && size.value() > 0 && size.value() <= 128 && size.value() % of == 0;
}

}  // namespace

bool generate_split_attention(Draft& draft) {
  if (!define_attention(draft)) return false;
  const SymShape& shape = draft.output().shape();
  const Dim key_size = draft.node().op.as<Attention>()->view(0, draft.node().inputs[0]->shape()).shape[3];
  if (!is_small_multiple(key_size, 16) || !is_small_multiple(shape[3], 32)) return false;
  for (size_t index = 0; index < 3; ++index) draft.prefer_halves(draft.node().inputs[index]);
  const std::string helpers = fmt::format("{}{}", kSplitSource, kHelpers);
  // The keys are shared out only where the queries alone would leave a device idle.
  constexpr int64_t kEnoughTiles = 1024;
  const Dim tiles = ceil_div(shape[1], 16);
  const Dim is_few = less(shape[0] * shape[2] * tiles, kEnoughTiles);
  // The warps' partial results have to fit 48 KiB of shared memory.
  const int64_t most_warps = shape[3].value() <= 64 ? 8 : 4;
  const auto launch = [&](int64_t warps, int64_t key_warps, Dim is_chosen) {
    if (is_chosen == 0) return;
    draft.define_size("KEY_WARPS", key_warps);
    draft.resident_blocks = static_cast<int>(std::min<int64_t>(2 * most_warps / warps, 4));
    const Dim blocks = shape[0] * shape[2] * ceil_div(tiles, warps / key_warps);
    draft.launch("split_attention", static_cast<int>(32 * warps), {blocks * is_chosen, 1, 1}, kBody, helpers);
  };
  launch(most_warps, most_warps, is_few);
  launch(tiles.is_known() && tiles != 0 ? divide_up(tiles.value(), divide_up(tiles.value(), most_warps)) : 4, 1,
         1 - is_few);
  return true;
}

}  // namespace proa::gpu
