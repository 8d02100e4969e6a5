#pragma once

#include <atomic>
#include <condition_variable>
#include <list>

#include "core/fork.h"
#include "exec/execution.h"

namespace proa {

enum class Priority : uint8_t { high, normal, low };

// What one model's requests are admitted by.
struct Admission {
  // The inputs that the queue copied, for each priority. One request is always let in.
  static constexpr size_t kMostWaitingBytes = size_t{1} << 30U;

  size_t most_waiting = 1;
  std::atomic<bool> is_closed = false;
};

// A run that waits its turn in the process's one queue.
class Request : public Interrupt, public std::enable_shared_from_this<Request> {
 public:
  struct Terms {
    const Admission* admission;
    const void* strand;  // requests with the same one, unless it is null, run in order
    Priority priority;
    double timeout_seconds;  // 0 for none
    size_t bytes;
  };
  // By now_ns(), and 0 for what did not happen.
  struct Times {
    int64_t queued = 0;
    int64_t started = 0;
    int64_t ended = 0;
  };

  // Throws Status::queue_full if there is no room within `patience_seconds`, or at once in a callback.
  void submit(const Terms& terms, double patience_seconds);
  // Whether it will end as cancelled or timed out, with its context's state untouched.
  bool cancel(Status why = Status::cancelled);
  // Whether it is settled. In a callback this never waits, and counts the callback's own request as settled.
  bool wait(double seconds) const;
  // Once it is settled.
  void throw_if_failed() const;
  const Times& times() const { return times_; }

  void check() final;
  void commit() final;

 protected:
  // Passes itself on as the run's Interrupt.
  virtual void run() = 0;
  // Called once, whether or not it ran. What this throws fails the request.
  virtual void notify() = 0;

 private:
  friend class RequestQueue;
  enum class Stage : uint8_t { behind, ready, running, settled };  // behind an earlier one of its strand
  // Either of these, or the Status that it is stopped with.
  static constexpr int kUndecided = 0;
  static constexpr int kCommitted = -1;

  bool is_inherited() const { return generation_ != fork_generation() && stage_ != Stage::settled; }

  Terms terms_ = {};
  uint32_t generation_ = fork_generation();
  std::atomic<int> fate_ = kUndecided;
  std::atomic<Stage> stage_ = Stage::behind;
  std::exception_ptr error_;
  Times times_;
  int64_t deadline_ = 0;
  mutable std::condition_variable settled_;
  std::list<std::shared_ptr<Request>>::iterator in_account_;
  std::list<Request*>::iterator in_ready_;
  std::list<Request*> ready_entry_ = {this};  // made beforehand, so that becoming ready cannot fail
  std::list<Request*>::iterator in_strand_;
};

// Refuses further requests, cancels the others and, except in a callback, waits until they are settled.
void close_requests(Admission& admission);

}  // namespace proa
