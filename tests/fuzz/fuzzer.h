#pragma once

#include <cstdio>
#include <cstdlib>
#include <proa/proa.hpp>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

// Any input may be refused, but none may show a fault in Proa.
inline int expect_result_or_refusal(const auto& work) {
  try {
    work();
  } catch (const proa::Error& error) {
    if (error.status() != PROA_INTERNAL_ERROR) return 0;
    std::fprintf(stderr, "internal error: %s\n", error.what());
    std::abort();
  }
  return 0;
}
