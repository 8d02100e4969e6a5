// Loads the demo's model with a timings file, runs it, and merges into the file.

#include <proa/schedule.h>
#include <unistd.h>

#include <fstream>

#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string path = std::filesystem::temp_directory_path() / ("proa-fuzz-" + std::to_string(getpid()));
  std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char*>(data), std::streamsize(size));
  expect_result_or_refusal([&] {
    proa::Context context(proa::Model(PROA_DEMO, {{"timings", path}, {"threads", "2"}}));
    const std::vector<float> pixels(64);
    const proa_tensor image = proa::view(pixels, {1, 1, 8, 8});
    context.model().inspect({&image, 1});
    proa::check(proa_context_record_timings(context.get()));
    context.run({&image, 1});
    if (size % 16 == 0) proa::check(proa_context_save_timings(context.get(), path.c_str()));
  });
  std::filesystem::remove(path);
  return 0;
}
