#pragma once

#include <string_view>

// The product kernel with the least latency: a cluster of SPLITS blocks shares the depth of one tile.
// After the stages, and without HALVES, shared memory has two tiles of the inputs' low parts. At BARRIERS lies one
// barrier, and after it the cluster's parts of the sums that this block finishes.
namespace proa::gpu {

inline constexpr std::string_view kClusteredHelpers = R"(
#define LOADERS THREADS
#define FINISHERS THREADS
#define PITCH (TILE_COLUMNS + 4)

// What a tensor core leaves out of a float, raised by half a step so that it is itself rounded and not cut.
FUNCTION float unread_part(float x) { return FLOAT_BITS(__float_as_uint(x - FLOAT_BITS(__float_as_uint(x) & 0xffffe000u)) + 0x1000u); }

FUNCTION float4 read_fragment(unsigned address) {
  uint4 v;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(address) : "memory");
  return make_float4(FLOAT_BITS(v.x), FLOAT_BITS(v.y), FLOAT_BITS(v.z), FLOAT_BITS(v.w));
}

// Writes to another block's shared memory, and counts the bytes at that block's `barrier`.
template <int count> FUNCTION void send(int block, unsigned to, unsigned barrier, const unsigned (&words)[count]) {
  asm("mapa.shared::cluster.u32 %0, %0, %2; mapa.shared::cluster.u32 %1, %1, %2;" : "+r"(to), "+r"(barrier) : "r"(block));
  #define SEND "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes"
  if constexpr (count == 1) asm volatile(SEND ".b32 [%0], %2, [%1];" :: "r"(to), "r"(barrier), "r"(words[0]));
  else asm volatile(SEND ".v4.b32 [%0], {%2, %3, %4, %5}, [%1];" :: "r"(to), "r"(barrier), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
}
)";

inline constexpr std::string_view kClusteredBody = R"(
  const int top = blockIdx.x / COLUMN_TILES * TILE_ROWS, side = blockIdx.x % COLUMN_TILES * TILE_COLUMNS, split = SPLITS > 1 ? blockIdx.z : 0;
  static_assert(STAGES >= 3 || STAGES * LEAST_SPLITS >= STEPS, "a ring that is refilled needs three stages");
  const int first = STEPS * split / SPLITS, steps = STEPS * (split + 1) / SPLITS - first;
  const float* const weights = w + ((side / 64 + THREAD / 128) * STEPS + first) * 2048;
  auto load_weights = [&](int step, int stage) {
    const unsigned to = memory_address + stage * STAGE_BYTES + THREAD / 128 * 8192 + THREAD % 128 * 16;
    UNROLLED for (int i = 0; i < 4; ++i) start_copy<16>(to + i * 2048, weights + step * 2048 + i * 512 + THREAD % 128 * 4);
  };
  // Each thread splits the chunks that it has copied. They stay, as their own high parts.
  auto publish_inputs = [&](int step, int stage) {
    float4 whole[loads];
    UNROLLED for (int i = 0; i < loads && !HALVES; ++i) if (is_own_chunk(i)) whole[i] = *(float4*)(memory + stage * STAGE_BYTES + WEIGHT_BYTES + own_chunk(i));
    UNROLLED for (int i = 0; i < loads && !HALVES; ++i) {
      float4* const low = (float4*)(memory + STAGES * STAGE_BYTES + step % 2 * INPUT_BYTES + own_chunk(i));
      if (is_own_chunk(i)) *low = make_float4(unread_part(whole[i].x), unread_part(whole[i].y), unread_part(whole[i].z), unread_part(whole[i].w));
    }
    ORDERED("fence.proxy.async.shared::cta");
  };

  // The weights travel while the kernel before this one still runs.
  UNROLLED for (int step = 0; step < STAGES; ++step) if (step < steps) load_weights(step, step);
  for (int step = STAGES + THREAD % 128; step < steps && top == 0; step += 128) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], 8192;" :: "l"(weights + step * 2048));
  }
  const int share = (PIECES + SPLITS - 1) / SPLITS, owned = max(min(share, PIECES - split * share), 0);
  const unsigned barrier = memory_address + BARRIERS;
  if (SPLITS > 1) {
    if (THREAD == 0) {
      make_barrier(barrier, 1);
      arrive_expecting(barrier, owned * SPLITS * LANES * 4);
      ORDERED("fence.mbarrier_init.release.cluster");
    }
    ORDERED("barrier.cluster.arrive.relaxed; barrier.cluster.wait");
  }
  AWAIT_INPUTS();
  #pragma unroll (STEPS <= 4 ? 4 : 1)
  for (int step = 0; step < STAGES; ++step) {
    if (step < steps) load_inputs(top, first + step, step);
    end_copies();
  }
  await_copies_but<STAGES - 1>();
  publish_inputs(0, 0);

  float sums[SUMS] = {}, d[SUMS];
  _Pragma("unroll 1") for (int step = 0, stage = 0; step < steps; ++step) {
    const unsigned stage_address = memory_address + stage * STAGE_BYTES;
    const u64 inputs = describe(stage_address + WEIGHT_BYTES);
    SYNC();
#if HALVES
    ORDERED("wgmma.fence.sync.aligned");
    UNROLLED for (int i = 0; i < 4; ++i) MULTIPLY(d, describe(stage_address + THREAD / 128 * 8192) + 2 * i, inputs + 2 * i, i > 0 || step > 0);
#else
    const u64 low_inputs = describe(memory_address + STAGES * STAGE_BYTES + step % 2 * INPUT_BYTES);
    uint4 high[4], low[4];
    UNROLLED for (int i = 0; i < 4; ++i) {
      const float4 v = read_fragment(stage_address + chunk_offset(THREAD / 32 * 16 + THREAD % 16, 2 * i + THREAD % 32 / 16));
      high[i] = high_parts(v), low[i] = low_parts(v);
    }
    ORDERED("wgmma.fence.sync.aligned");
    UNROLLED for (int i = 0; i < 4; ++i) MULTIPLY(d, low[i], inputs + 2 * i, i > 0);
    UNROLLED for (int i = 0; i < 4; ++i) MULTIPLY(d, high[i], low_inputs + 2 * i, 1);
    UNROLLED for (int i = 0; i < 4; ++i) MULTIPLY(d, high[i], inputs + 2 * i, 1);
#endif
    ORDERED("wgmma.commit_group.sync.aligned");
    if (step > 0) {
      const int freed = stage == 0 ? STAGES - 1 : stage - 1, ahead = step - 1 + STAGES;
      if (STEPS > STAGES && ahead < steps) load_weights(ahead, freed), load_inputs(top, first + ahead, freed);
      end_copies();
    }
    stage = stage == STAGES - 1 ? 0 : stage + 1;
    if (step + 1 < steps) {
      await_copies_but<(STAGES > 2 ? STAGES - 2 : 0)>();
      publish_inputs(step + 1, stage);
    }
    ORDERED("wgmma.wait_group.sync.aligned 0");
    UNROLLED for (int i = 0; i < SUMS; ++i) {
      asm volatile("" : "+f"(d[i]) :: "memory");
      sums[i] = HALVES ? d[i] : sums[i] + d[i];
    }
  }

  // Through shared memory the tile turns back. Each piece goes to its owner, who adds up its parts in a fixed order.
  float* const tile = (float*)memory;
  SYNC();
  UNROLLED for (int i = 0; i < SUMS; ++i) {
    tile[(i / 4 * 8 + THREAD % 4 * 2 + i % 2) * PITCH + THREAD / 32 * 16 + THREAD % 32 / 4 + i / 2 % 2 * 8] = sums[i];
  }
  SYNC();
  auto in_tile = [&](unsigned piece) { return tile + piece / ACROSS * PITCH + piece % ACROSS * LANES; };
  constexpr int per_send = LANES < 4 ? 1 : 4, sends = LANES / per_send;
  UNROLLED for (int round = 0; round < (PIECES * sends + THREADS - 1) / THREADS; ++round) {
    const unsigned index = round * THREADS + THREAD, piece = index / sends, lane = index % sends * per_send;
    if (SPLITS == 1 || piece >= PIECES) break;
    unsigned words[per_send];
    load_words<per_send>(words, in_tile(piece) + lane);
    send(piece / share, barrier + 16 + ((split * share + piece % share) * LANES + lane) * 4, barrier, words);
  }
  finish(top, side, split * share, owned, !(HALVES && reads_halves), [&](float (&total)[LANES], unsigned piece, bool waits) {
    if (SPLITS > 1 && waits) await_phase(barrier, 0);
    const float* const parts = SPLITS > 1 ? (float*)(memory + BARRIERS + 16) + (piece - split * share) * LANES : in_tile(piece);
    UNROLLED for (int block = 0; block < MOST_SPLITS; ++block) {
      if (block >= SPLITS) break;
      float part[LANES];
      READ(part, parts, block * share * LANES);
      EACH_LANE total[lane] = block > 0 ? total[lane] + part[lane] : part[lane];
    }
  });
)";

}  // namespace proa::gpu
