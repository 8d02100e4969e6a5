#pragma once

#include <string_view>

// The float16 product kernel with the most throughput. One block on each multiprocessor goes through many tiles, as an
// assembly line: a warpgroup loads, GROUPS multiply, and the others finish. After the stages, shared memory has a tile
// of sums in float16; one that overflows is worked out again directly. At BARRIERS each stage, and then that tile, has
// a barrier for being full and one for being empty.
namespace proa::gpu {

inline constexpr std::string_view kStreamingHelpers = R"(
struct alignas(64) TensorMap { u64 opaque[16]; };
#undef LAST_PARAMETERS
#define LAST_PARAMETERS , int* const overflow, const __grid_constant__ TensorMap matrix
#define LOADERS 128
#define FINISHERS (THREADS - LOADERS - GROUPS * 128)
#define PITCH (TILE_COLUMNS + 8)

FUNCTION void arrive(unsigned barrier) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory"); }

struct RingPlace {
  int stage = 0, lap = 0;
  FUNCTION void advance() { if (++stage == STAGES) stage = 0, ++lap; }
};
)";

inline constexpr std::string_view kStreamingBody = R"(
  auto full = [&](int stage) { return memory_address + BARRIERS + 16 * stage; };
  auto empty = [&](int stage) { return full(stage) + 8; };
  // The copy engine brings a plain matrix by itself.
  constexpr bool is_mapped = IS_MATRIX && reads_halves;
  if (THREAD <= STAGES) {
    make_barrier(full(THREAD), THREAD < STAGES ? (is_mapped ? 1 : LOADERS + 1) : GROUPS * 128);
    make_barrier(empty(THREAD), THREAD < STAGES ? GROUPS * 4 : FINISHERS);
    ORDERED("fence.proxy.async.shared::cta");
  }
  SYNC();
  AWAIT_INPUTS();
  auto for_each_tile = [&](auto visit) {
    const int tiles = (ROWS + TILE_ROWS - 1) / TILE_ROWS * COLUMN_TILES;
    _Pragma("unroll 1") for (int tile = BLOCK_X, lap = 0; tile < tiles; tile += gridDim.x, ++lap) {
      visit(tile / COLUMN_TILES * TILE_ROWS, tile % COLUMN_TILES * TILE_COLUMNS, lap);
    }
  };
  const int warpgroup = __shfl_sync(~0u, THREAD / 128, 0);
  RingPlace ring;

  if (warpgroup < FINISHERS / 128) {
    const HalfReader sums = {(const unsigned short*)(memory + STAGES * STAGE_BYTES)};
    for_each_tile([&](int top, int side, int lap) {
      finish(top, side, 0, PIECES, true, [&](float (&values)[LANES], unsigned piece, bool waits) {
        if (waits) await_phase(full(STAGES), lap);
        READ(values, sums, piece / ACROSS * PITCH + piece % ACROSS * LANES);
      });
      arrive(empty(STAGES));
    });
  } else if (warpgroup == FINISHERS / 128) {
    if (is_mapped && loader > 0) return;
    for_each_tile([&](int top, int side, int) {
      _Pragma("unroll 1") for (int step = 0; step < STEPS; ++step, ring.advance()) {
        await_phase(empty(ring.stage), ring.lap + 1);
        if (loader == 0) {
          arrive_expecting(full(ring.stage), is_mapped ? STAGE_BYTES : WEIGHT_BYTES);
          UNROLLED for (int group = 0; group < GROUPS; ++group) {
            asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 8192, [%2];"
                         :: "r"(memory_address + ring.stage * STAGE_BYTES + group * 8192),
                            "l"(w + ((side / 64 + group) * STEPS + step) * 2048), "r"(full(ring.stage)));
          }
        }
        if constexpr (is_mapped) {
          asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                       :: "r"(memory_address + ring.stage * STAGE_BYTES + WEIGHT_BYTES), "l"(&matrix), "r"(step * 64), "r"(top), "r"(full(ring.stage)));
          continue;
        }
        load_inputs(top, step, ring.stage);
        if (copies) asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" :: "r"(full(ring.stage)));
        else arrive(full(ring.stage));
      }
    });
    ORDERED("cp.async.wait_all");
  } else {
    const int group = warpgroup - FINISHERS / 128 - 1, warp = THREAD % 128 / 32, lane = THREAD % 32;
    float d[SUMS];
    for_each_tile([&](int, int, int lap) {
      int last_stage = 0;
      _Pragma("unroll 1") for (int step = 0; step < STEPS; ++step, ring.advance()) {
        const unsigned stage_address = memory_address + ring.stage * STAGE_BYTES;
        await_phase(full(ring.stage), ring.lap);
        if (!is_mapped) ORDERED("fence.proxy.async.shared::cta");
        ORDERED("wgmma.fence.sync.aligned");
        UNROLLED for (int i = 0; i < 4; ++i) {
          MULTIPLY(d, describe(stage_address + group * 8192) + 2 * i, describe(stage_address + WEIGHT_BYTES) + 2 * i, i > 0 || step > 0);
        }
        ORDERED("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1");
        if (step > 0 && lane == 0) arrive(empty(last_stage));
        last_stage = ring.stage;
      }
      ORDERED("wgmma.wait_group.sync.aligned 0");
      UNROLLED for (int i = 0; i < SUMS; ++i) asm volatile("" : "+f"(d[i]) :: "memory");
      if (lane == 0) arrive(empty(last_stage));

      await_phase(empty(STAGES), lap + 1);
      const unsigned corner = memory_address + STAGES * STAGE_BYTES + ((lane / 16 * 8 + lane % 8) * PITCH + group * 64 + warp * 16 + lane / 8 % 2 * 8) * 2;
      UNROLLED for (int i = 0; i < SUMS; i += 8) {
        asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(corner + i * 2 * PITCH * 2), "r"(to_halves(d[i], d[i + 1])), "r"(to_halves(d[i + 2], d[i + 3])),
                        "r"(to_halves(d[i + 4], d[i + 5])), "r"(to_halves(d[i + 6], d[i + 7])) : "memory");
      }
      arrive(full(STAGES));
    });
  }
)";

}  // namespace proa::gpu
