#pragma once

#include <string_view>

// What the two product kernels share. A product is computed transposed. Weights are wgmma's left operand, of which each
// of GROUPS warpgroups takes 64 columns. The input's rows are the right operand, where any multiple of 8 of them makes
// a tile. The depth comes in steps of 32 words, through a ring of STAGES in shared memory, each of weights and then
// inputs. With HALVES a word holds two float16 values, and otherwise one float.
namespace proa::gpu {

inline constexpr std::string_view kProductHelpers = R"(
#define TILE_COLUMNS (GROUPS * 64)
#define COLUMN_TILES ((COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS)
#define PER_CHUNK (4 + 4 * HALVES)
#define STEPS ((DEPTH + 8 * PER_CHUNK - 1) / (8 * PER_CHUNK))
#define WEIGHT_BYTES (TILE_COLUMNS * 128)
#define INPUT_BYTES (TILE_ROWS * 128)
#define STAGE_BYTES (WEIGHT_BYTES + INPUT_BYTES)
#define SUMS (TILE_ROWS / 2)
// A tile is finished in pieces of LANES.
#define ACROSS ((COLUMNS < TILE_COLUMNS ? COLUMNS : TILE_COLUMNS) / LANES)
#define PIECES (TILE_ROWS * ACROSS)
#define ORDERED(instruction) asm volatile(instruction ";" ::: "memory")

// Lines of eight chunks of 16 bytes, swizzled, in groups of eight that lie 1024 bytes apart.
FUNCTION int chunk_offset(int line, int chunk) { return line * 128 + (chunk ^ line & 7) * 16; }
FUNCTION u64 describe(unsigned address) { return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62; }

FUNCTION void make_barrier(unsigned barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
}
FUNCTION void arrive_expecting(unsigned barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
}
FUNCTION void await_phase(unsigned barrier, int phase) {
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
               :: "r"(barrier), "r"(phase & 1) : "memory");
}

FUNCTION float packed_weight(const float* w, int column, int k) {
  const int step = k / (8 * PER_CHUNK);
  const char* const chunk = (const char*)(w + (column / 64 * STEPS + step) * 2048) + chunk_offset(column % 64, k / PER_CHUNK % 8);
  return HALVES ? from_half(((const unsigned short*)chunk)[k % 8]) : ((const float*)chunk)[k % 4];
}
)";

// LOADERS threads call load_inputs, and FINISHERS call finish. Each set starts at a multiple of its size.
inline constexpr std::string_view kProductOpening = R"(
  extern __shared__ __align__(1024) char memory[];
  const unsigned memory_address = __cvta_generic_to_shared(memory);
  constexpr bool reads_halves = kIsHalfReader<decltype(x)>;
  constexpr int run = RUN < PER_CHUNK ? RUN : PER_CHUNK, run_bytes = run * 16 / PER_CHUNK;
  constexpr bool copies = reads_halves == HALVES && run_bytes >= 4;
  constexpr int loads = (TILE_ROWS * 8 + LOADERS - 1) / LOADERS;
  const unsigned loader = threadIdx.x % LOADERS;
  auto is_own_chunk = [&](int i) { return TILE_ROWS * 8 % LOADERS == 0 || loader + i * LOADERS < TILE_ROWS * 8; };
  auto own_chunk = [&](int i) { return chunk_offset(loader / 8, loader % 8) + i * LOADERS * 16; };

  auto load_inputs = [&](int top, int step, int stage) {
    UNROLLED for (int i = 0; i < loads; ++i) {
      if (!is_own_chunk(i)) continue;
      const int row = min(top + (int)loader / 8 + i * (LOADERS / 8), ROWS - 1), to = stage * STAGE_BYTES + WEIGHT_BYTES + own_chunk(i);
      float runs[PER_CHUNK / run][run];
      UNROLLED for (int j = 0; j < PER_CHUNK / run; ++j) {
        const int k = (step * 8 + loader % 8) * PER_CHUNK + j * run, at = DEPTH % (8 * PER_CHUNK) == 0 || k < DEPTH ? X_INDEX(0, row, k) : -1;
        if constexpr (copies) start_copy<run_bytes>(memory_address + to + j * run_bytes, address_of(x + max(at, 0)), at >= 0);
        else READ_OR_ZERO(runs[j], x, at);
      }
      if constexpr (!copies) {
        auto value = [&](int j) { return runs[j / run][j % run]; };
        unsigned words[4];
        UNROLLED for (int j = 0; j < 4; ++j) words[j] = HALVES ? to_halves(value(2 * j), value(2 * j + 1)) : __float_as_uint(value(j));
        store_words<4>(memory + to, words);
      }
    }
  };

  // Takes `count` of a tile's pieces, from `start`. A thread has several at a time, so that their operands travel
  // together. read_sums(array, piece, waits) waits for the sums where it is told to.
  auto finish = [&](int top, int side, int start, int count, bool may_be_wrong, auto read_sums) {
    constexpr int rounds = (PIECES + LEAST_SPLITS * FINISHERS - 1) / (LEAST_SPLITS * FINISHERS);
    constexpr int turns = (rounds + TOGETHER - 1) / TOGETHER, together = (rounds + turns - 1) / turns;
    _Pragma("unroll 1") for (int turn = 0; turn < turns && turn * together * FINISHERS < count; ++turn) {
      struct Piece {
        unsigned index;
        int row, column;
        bool is_inside;
      };
      // One outside the tile stands for the nearest inside, and is not stored.
      auto piece = [&](int round) {
        const int own = (turn * together + round) * FINISHERS + threadIdx.x % FINISHERS;
        const unsigned index = start + min(own, count - 1);
        const int row = top + index / ACROSS, column = side + index % ACROSS * LANES;
        return Piece{index, min(row, ROWS - 1), min(column, COLUMNS - LANES), own < count && row < ROWS && column < COLUMNS};
      };
      struct { OPERANDS } operands[together];
      UNROLLED for (int round = 0; round < together; ++round) FETCH(operands[round], (piece(round).row * COLUMNS + piece(round).column));
      float results[together][LANES], all = 0.0f;
      UNROLLED for (int round = 0; round < together; ++round) {
        read_sums(results[round], piece(round).index, round == 0);
        EACH_LANE all += results[round][lane];
      }
      _Pragma("unroll 1") for (int item = 0; may_be_wrong && item < together * LANES && !is_finite(all); ++item) {
        const Piece at = piece(item / LANES);
        float sum = 0.0f;
        _Pragma("unroll 1") for (int k = 0; k < DEPTH; ++k) {
          if (X_INDEX(0, at.row, k) >= 0) sum = fma(x[X_INDEX(0, at.row, k)], packed_weight(w, at.column + item % LANES, k), sum);
        }
        UNROLLED for (int i = 0; i < together * LANES; ++i) if (i == item) results[i / LANES][i % LANES] = sum;
      }
      UNROLLED for (int round = 0; round < together; ++round) {
        APPLY(operands[round], results[round]);
        if (piece(round).is_inside) WRITE(y, piece(round).row * COLUMNS + piece(round).column, results[round]);
      }
    }
  };
)";

}  // namespace proa::gpu
