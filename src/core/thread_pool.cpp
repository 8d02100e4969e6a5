#include "core/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>

#include <span>
#include <thread>

#include "core/error.h"
#include "core/float_mode.h"
#include "core/fork.h"
#include "core/memory.h"
#include "core/processors.h"
#include "core/work_log.h"

namespace proa {
namespace {

// Long enough to bridge a serial layer or the gap between two requests.
constexpr auto kSpinTime = std::chrono::milliseconds(2);
constexpr int kSpinsPerYield = 256;

struct Job;

// One thread's share of a job. Trivial, so that unused ones cost nothing.
struct alignas(kAlignment) Seat {
  int64_t next;
  int64_t end;
  Job* job;
  int index;
};

struct Job {
  Job(Team::Task work, int64_t count, int threads) : task(work), seat_count(threads), has_one_each(count == threads) {
    for (int i = 0; i < threads; ++i) seats[i] = {count * i / threads, count * (i + 1) / threads, this, i};
  }

  void work_from(int first) {
    const FloatMode callers(float_mode);
    if (records == nullptr) {
      take_tasks(first);
      return;
    }
    const Counts before = reads_counters ? thread_counts() : Counts();
    const int64_t begin_ns = now_ns();
    const int64_t tasks = take_tasks(first);
    const int64_t end_ns = now_ns();
    records[first] = {dispatch, first, tasks, begin_ns, end_ns, reads_counters ? thread_counts() - before : Counts()};
  }

  // Returns how many it took.
  int64_t take_tasks(int first) {
    int64_t taken = 0;
    try {
      // With nothing to share out, there is no need for atomics.
      while (seat_count == 1 && !has_one_each && taken < seats[0].end) task(taken++, 0);
      if (has_one_each) task(first + taken++, first);
      for (int turn = 0; turn < seat_count && seat_count > 1 && !has_one_each; ++turn) {
        Seat& seat = seats[(first + turn) % seat_count];
        const std::atomic_ref next(seat.next);
        while (next.load(std::memory_order_relaxed) < seat.end) {
          const int64_t index = next.fetch_add(1, std::memory_order_relaxed);
          if (index >= seat.end) break;
          ++taken;
          task(index, first);
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    return taken;
  }

  Team::Task task;
  int seat_count;
  bool has_one_each;
  FloatMode::Bits float_mode = FloatMode::current();
  // Where the run is observed: one for each seat.
  ThreadWork* records = nullptr;
  int dispatch = 0;
  bool reads_counters = false;
  std::atomic<bool> failed = false;
  std::exception_ptr error;
  std::array<Seat, Team::kMostThreads> seats;
};

class alignas(kAlignment) Worker {
 public:
  explicit Worker(int index) : index_(index) {}

  bool offer(Seat* seat) {
    Seat* idle = nullptr;
    if (!seat_.compare_exchange_strong(idle, seat)) return false;
    caller_processor_.store(sched_getcpu(), std::memory_order_relaxed);
    if (asleep_.load() != 0 && asleep_.exchange(0) != 0) futex(FUTEX_WAKE_PRIVATE);
    return true;
  }

  // Takes the seat back, and returns false, if the worker has not started on it. Otherwise waits for the worker.
  bool settle(Seat* seat) {
    Seat* offered = seat;
    if (seat_.load(std::memory_order_acquire) == seat && seat_.compare_exchange_strong(offered, nullptr)) return false;
    for (int spins = 1; taken(seat) == seat_.load(std::memory_order_acquire); ++spins) {
      spins % kSpinsPerYield == 0 ? std::this_thread::yield() : relax();
    }
    return true;
  }

  [[noreturn]] void serve() {
    for (;;) {
      Seat* seat = wait_for_seat();
      if (!seat_.compare_exchange_strong(seat, taken(seat))) continue;
      seat->job->work_from(seat->index);
      seat_.store(nullptr, std::memory_order_release);
    }
  }

 private:
  void futex(int operation) { syscall(SYS_futex, &asleep_, operation, 1, nullptr, nullptr, 0); }

  // One cache line tells the whole story of a seat: offered, taken, done.
  static Seat* taken(Seat* seat) { return reinterpret_cast<Seat*>(reinterpret_cast<std::byte*>(seat) + 1); }
  void find_own_processor();
  bool should_spin();

  Seat* wait_for_seat() {
    for (;;) {
      const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
      do {
        for (int spins = 0; spins < kSpinsPerYield; ++spins) {
          if (Seat* seat = seat_.load(std::memory_order_relaxed)) return seat;
          relax();
        }
        std::this_thread::yield();
      } while (should_spin() && std::chrono::steady_clock::now() < deadline);
      if (Seat* seat = seat_.load(std::memory_order_relaxed)) return seat;
      asleep_.store(1);
      if (seat_.load() == nullptr) futex(FUTEX_WAIT_PRIVATE);
      asleep_.store(0);
      find_own_processor();
    }
  }

  std::atomic<Seat*> seat_ = nullptr;
  std::atomic<int> asleep_ = 0;
  std::atomic<int> caller_processor_ = -1;
  const int index_;
  bool is_pinned_ = false;
};

// Never destroyed: its threads sleep through the exit.
class Pool {
 public:
  // Which workers a job may ask: as many as the runs that are going on leave processors for.
  std::span<Worker* const> helpers_for(int threads) {
    if (threads == 1) return {};
    if (started_.load(std::memory_order_acquire) < threads - 1) start(threads - 1);
    const int runs = std::max(running.load(std::memory_order_relaxed), 1);
    const int count = std::clamp(capacity.load(std::memory_order_relaxed) - runs, 0, runs * (threads - 1));
    if (started_.load(std::memory_order_acquire) < count) start(count);
    return {workers_.data(), static_cast<size_t>(count)};
  }

  alignas(kAlignment) std::atomic<int> running = 0;
  alignas(kAlignment) std::atomic<int> capacity = 0;  // the processors, or more where a model was told to use more
  std::atomic<bool> pins = false;

 private:
  void start(int count) {
    const std::scoped_lock lock(fork_safe_mutex(this));
    capacity = std::max(capacity > 0 ? capacity.load() : available_threads(), count + 1);
    for (int index = started_; index < count; started_ = ++index) {
      auto worker = std::make_unique<Worker>(index);
      try {
        std::thread(&Worker::serve, worker.get()).detach();
      } catch (const std::system_error& error) {
        fail(Status::out_of_memory, "cannot start a thread: {}", error.what());
      }
      workers_[index] = worker.release();
    }
  }

  std::atomic<int> started_ = 0;
  std::array<Worker*, Team::kMostThreads> workers_ = {};
};

constinit Pool pool;
constinit std::atomic<const OutsidePool*> outside_pool = nullptr;

// A child has none of the threads, and starts its own.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] { new (&pool) Pool; });
}

void Worker::find_own_processor() {
  if (!is_pinned_ && pool.pins.load(std::memory_order_relaxed)) {
    pin_to_processor(index_ + 1);
    is_pinned_ = true;
  }
  // The system often wakes a thread beside the one that woke it, and takes tens of milliseconds to part them.
  const int shared = caller_processor_.load(std::memory_order_relaxed);
  if (!is_pinned_ && shared >= 0 && sched_getcpu() == shared) {
    caller_processor_.store(-1, std::memory_order_relaxed);
    leave_processor(shared);
  }
}

bool Worker::should_spin() {
  find_own_processor();
  return index_ < pool.capacity.load(std::memory_order_relaxed) - pool.running.load(std::memory_order_relaxed);
}

void share(Job& job) {
  if (const OutsidePool* outside = outside_pool.load(std::memory_order_acquire); outside && job.seat_count > 1) {
    outside->run(
        outside->user, job.seat_count, [](void* shared, int seat) { static_cast<Job*>(shared)->work_from(seat); },
        &job);
    return;
  }
  std::array<Worker*, Team::kMostThreads> seated;
  int filled = 1;
  for (Worker* worker : pool.helpers_for(job.seat_count)) {
    if (filled == job.seat_count) break;
    if (worker->offer(&job.seats[filled])) seated[filled++] = worker;
  }
  job.work_from(0);
  for (int index = job.seat_count - 1; index > 0; --index) {
    const bool was_served = index < filled && seated[index]->settle(&job.seats[index]);
    if (!was_served && job.has_one_each) job.work_from(index);
  }
}

void share_timed(Job& job, WorkLog& log) {
  const auto first = std::ssize(log.threads);
  log.threads.resize(first + job.seat_count);
  job.records = &log.threads[first];
  job.has_one_each = false;  // so that each seat is one thread
  job.dispatch = log.dispatches++;
  job.reads_counters = log.reads_counters;
  log.in_dispatch = true;
  try {
    share(job);
  } catch (...) {
    job.error = std::current_exception();
  }
  log.in_dispatch = false;
  const auto idle = [](const ThreadWork& work) { return work.tasks == 0; };
  log.threads.erase(std::remove_if(log.threads.begin() + first, log.threads.end(), idle), log.threads.end());
}

}  // namespace

void Team::run_shared(int64_t count, Task task) const {
  Job job(task, count, static_cast<int>(std::min<int64_t>(threads_, count)));
  // What a task hands on to the team is part of that task's time.
  log_ != nullptr && !log_->in_dispatch ? share_timed(job, *log_) : share(job);
  if (job.error) std::rethrow_exception(job.error);
}

RunningClaim::RunningClaim() { pool.running.fetch_add(1, std::memory_order_relaxed); }

RunningClaim::~RunningClaim() { pool.running.fetch_sub(1, std::memory_order_relaxed); }

void pin_pool_threads() { pool.pins = true; }

void use_outside_pool(const OutsidePool* outside) { outside_pool.store(outside, std::memory_order_release); }

}  // namespace proa
