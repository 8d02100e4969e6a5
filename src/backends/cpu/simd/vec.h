#pragma once

// Vector types for the instruction set that this file is being compiled for, which PROA_ISA names.

#include <hwy/highway.h>

#include <cstring>

#include "backends/cpu/kernels.h"

#define PROA_UNROLL _Pragma("GCC unroll 32")
#define PROA_INLINE_LAMBDA __attribute__((always_inline))

namespace proa::cpu::PROA_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr int kVectorBytes = HWY_MAX_BYTES;
inline constexpr int kLanes = kVectorBytes / 4;
inline constexpr int kRegisters = HWY_ARCH_X86 && kVectorBytes < 64 ? 16 : 32;
inline constexpr int kWidestPanel = kRegisters == 32 ? 4 : 2;

template <class T>
using Tag = hn::FixedTag<T, kVectorBytes / sizeof(T)>;
template <class T>
using VecOf = hn::Vec<Tag<T>>;
using Floats = VecOf<float>;
using Ints = VecOf<int32_t>;
inline constexpr Tag<float> kFloats;
inline constexpr Tag<int32_t> kInts;

template <class T>
HWY_INLINE VecOf<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}
template <class T>
HWY_INLINE VecOf<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}
template <class T>
HWY_INLINE void store(VecOf<T> vector, T* to) {
  hn::StoreU(vector, Tag<T>(), to);
}

// Makes the compiler have a vector in a register here, and forget where it came from.
template <class Vector>
HWY_INLINE void pin(Vector& vector) {
#if HWY_ARCH_X86
  asm("" : "+v"(vector.raw));
#else
  asm("" : "+w"(vector.raw));
#endif
}

// A sum that a loop carries. Highway's integer vectors have 64-bit lanes underneath, which makes GCC 12 keep two copies
// of each sum, one of each type, and spill them.
template <class T>
struct Carried {
  using Lane = std::conditional_t<std::is_same_v<T, float> || (kVectorBytes == 64), T, uint32_t>;
  using Raw [[gnu::vector_size(kVectorBytes)]] = Lane;
  Raw raw;

  Carried() = default;
  HWY_INLINE Carried(VecOf<T> vector) : raw(reinterpret_cast<Raw>(vector.raw)) {}
  HWY_INLINE operator VecOf<T>() const { return VecOf<T>{reinterpret_cast<decltype(VecOf<T>().raw)>(raw)}; }
};

HWY_INLINE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
HWY_INLINE int64_t greater(int64_t a, int64_t b) { return a < b ? b : a; }

// Loads and stores whole vectors.
template <class T>
struct Whole {
  HWY_INLINE VecOf<T> load(const T* from) const { return PROA_ISA::load(from); }
  HWY_INLINE void store(VecOf<T> vector, T* to) const { PROA_ISA::store(vector, to); }
};

// Loads and stores the first few lanes, touching no other memory. The other lanes load as zero.
template <class T>
class Front {
 public:
  static constexpr int64_t kAll = kVectorBytes / sizeof(T);

  HWY_INLINE explicit Front(int64_t count) : mask_(hn::FirstN(Tag<T>(), count)), count_(count) {}

  HWY_INLINE VecOf<T> load(const T* from) const {
    if (!kMasksAreFree && count_ == kAll) return PROA_ISA::load(from);
    if constexpr (kHasMasks) {
      return hn::MaskedLoad(mask_, Tag<T>(), from);
    } else {
      T lanes[kAll] = {};
      std::memcpy(lanes, from, lesser(count_, kAll) * sizeof(T));
      return PROA_ISA::load(lanes);
    }
  }
  HWY_INLINE void store(VecOf<T> vector, T* to) const {
    if (!kMasksAreFree && count_ == kAll) {
      PROA_ISA::store(vector, to);
    } else if constexpr (kHasMasks) {
      hn::BlendedStore(vector, mask_, Tag<T>(), to);
    } else {
      T lanes[kAll];
      PROA_ISA::store(vector, lanes);
      std::memcpy(to, lanes, lesser(count_, kAll) * sizeof(T));
    }
  }
  HWY_INLINE VecOf<T> or_else(VecOf<T> vector, VecOf<T> filler) const { return hn::IfThenElse(mask_, vector, filler); }

 private:
  static constexpr bool kMasksAreFree = kVectorBytes == 64;
  static constexpr bool kHasMasks = kMasksAreFree || (kVectorBytes == 32 && sizeof(T) >= 4);
  hn::Mask<Tag<T>> mask_;
  int64_t count_;
};

// The same for the first half, which unlike a masked access does not reach into the next cache line.
struct LowerHalf {
  static constexpr hn::Half<Tag<float>> kHalf = {};
  HWY_INLINE Floats load(const float* from) const { return hn::ZeroExtendVector(kFloats, hn::LoadU(kHalf, from)); }
  HWY_INLINE void store(Floats vector, float* to) const { hn::StoreU(hn::LowerHalf(vector), kHalf, to); }
};

// Calls visit(index, lanes) for each vector of [begin, end), where `lanes` is a Whole or a Front.
template <class T = float, class Visit>
HWY_INLINE void for_each_vector(int64_t begin, int64_t end, const Visit& visit) {
  int64_t index = begin;
  for (; index + Front<T>::kAll <= end; index += Front<T>::kAll) visit(index, Whole<T>());
  if (index < end) visit(index, Front<T>(end - index));
}

// These keep a NaN in x. On x86 that is what the plain instructions do with their second operand.
HWY_INLINE Floats at_least(Floats x, Floats low) {
  return HWY_ARCH_X86 ? hn::Max(low, x) : hn::IfThenElse(x < low, low, x);
}
HWY_INLINE Floats at_most(Floats x, Floats high) {
  return HWY_ARCH_X86 ? hn::Min(high, x) : hn::IfThenElse(x > high, high, x);
}
HWY_INLINE Floats clamped(Floats x, float low, float high) { return at_most(at_least(x, splat(low)), splat(high)); }
// These keep a NaN in either.
HWY_INLINE Floats maximum(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, at_least(b, a)); }
HWY_INLINE Floats minimum(Floats a, Floats b) { return hn::IfThenElse(hn::IsNaN(a), a, at_most(b, a)); }

HWY_INLINE Floats plus_times(Floats sum, float factor, Floats x) { return hn::MulAdd(splat(factor), x, sum); }

struct Range {
  int64_t begin;
  int64_t end;
};

// The channels of a band's part, in whole vectors.
HWY_INLINE Range channels_of(const Band& band, int64_t channels, int64_t lanes = kLanes) {
  if (band.parts == 1) return {0, channels};
  const int64_t vectors = divide_up(channels, lanes);
  return {vectors * band.part / band.parts * lanes, lesser(vectors * (band.part + 1) / band.parts * lanes, channels)};
}

// The taps of one output that fall inside the input.
HWY_INLINE Range taps_inside(const Axis& axis, int64_t output) {
  const int64_t start = output * axis.stride - axis.before;
  Range taps = {0, axis.size};
  if (start < 0) taps.begin = axis.dilation == 1 ? -start : divide_up(-start, axis.dilation);
  if (start + axis.span() > axis.input) {
    const int64_t room = greater(axis.input - start, 0);
    taps.end = axis.dilation == 1 ? room : divide_up(room, axis.dilation);
  }
  return taps;
}

}  // namespace proa::cpu::PROA_ISA
