#pragma once

#include <cstdint>

namespace proa {

// Sets this thread's floating-point mode for as long as it lives, and then puts back what was there.
class FloatMode {
 public:
  // Both round to nearest and trap nothing. Many processors take a hundred cycles for each denormal, so runs flush.
#if defined(__x86_64__)
  enum Bits : uint64_t { kExact = 0x1F80, kFlushing = 0x9FC0 };  // NOLINT(performance-enum-size)
  static Bits current() { return static_cast<Bits>(__builtin_ia32_stmxcsr()); }
#else
  enum Bits : uint64_t { kExact = 0, kFlushing = 1U << 24U };
  static Bits current() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return static_cast<Bits>(bits);
  }
#endif

  explicit FloatMode(Bits wanted) : before_(current()) { set(wanted); }
  ~FloatMode() { set(before_); }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
  static void set(Bits bits) {
#if defined(__x86_64__)
    const auto word = static_cast<uint32_t>(bits);
    asm volatile("ldmxcsr %0" : : "m"(word) : "memory");
#else
    asm volatile("msr fpcr, %0" : : "r"(static_cast<uint64_t>(bits)) : "memory");
#endif
  }

  Bits before_;
};

}  // namespace proa
