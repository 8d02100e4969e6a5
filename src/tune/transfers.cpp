#include "tune/transfers.h"

#include "core/clock.h"

namespace proa {
namespace {

double time_run(Queue& queue, std::vector<std::byte>& host, size_t uploaded, size_t downloaded) {
  const size_t end = uploaded + kAlignment + downloaded;
  const DeviceWork work = {
      .upload_end = uploaded + kAlignment, .download_begin = uploaded, .download_end = end, .arena_bytes = end};
  constexpr int kRuns = 15;
  std::vector<double> times;
  for (int run = 0; run < kRuns; ++run) {
    const int64_t begin_ns = now_ns();
    std::byte* staging = queue.prepare(work);
    std::copy_n(host.data(), uploaded, staging);
    queue.run(work);
    std::copy_n(staging + work.upload_end, downloaded, host.data());
    times.push_back(static_cast<double>(now_ns() - begin_ns));
  }
  return median(std::move(times));
}

}  // namespace

void time_transfers(const Backend& backend, Timings& timings) {
  constexpr size_t kLargest = size_t{16} << 20U;
  std::vector<std::byte> host(kLargest);
  const std::unique_ptr<Queue> queue = backend.device()->make_queue();
  time_run(*queue, host, kLargest, 0);
  const double empty = time_run(*queue, host, 0, 0);
  timings.record(Work::of(backend, Transfer::run, 0), empty);
  for (size_t bytes = kLargest; bytes >= 4096; bytes /= 4) {
    timings.record(Work::of(backend, Transfer::upload, bytes), std::max(time_run(*queue, host, bytes, 0) - empty, 0.0));
    timings.record(Work::of(backend, Transfer::download, bytes),
                   std::max(time_run(*queue, host, 0, bytes) - empty, 0.0));
  }
}

}  // namespace proa
