#include "exec/request_queue.h"

#include <pthread.h>

#include <cmath>
#include <set>
#include <thread>
#include <unordered_map>
#include <utility>

#include "core/processors.h"

namespace proa {
namespace {

using Lock = std::unique_lock<std::mutex>;

thread_local const Request* being_notified = nullptr;
thread_local bool is_queue_thread = false;

bool may_block() { return being_notified == nullptr && !is_queue_thread; }

std::chrono::nanoseconds as_duration(double seconds) {
  constexpr double kForEver = 1e9;
  return std::chrono::nanoseconds(static_cast<int64_t>(std::clamp(seconds, 0.0, kForEver) * 1e9));
}

Error stopped(int fate) {
  const auto status = static_cast<Status>(fate);
  return {status, status == Status::timed_out ? "the request timed out" : "the request was cancelled"};
}

}  // namespace

// Runs requests on up to one thread for each processor. Never destroyed: its threads sleep through the exit.
class RequestQueue {
 public:
  static RequestQueue& instance() {
    static RequestQueue* queue = [] {
      // A child has none of the threads, and the inherited requests never run.
      pthread_atfork(nullptr, nullptr, [] { queue = new RequestQueue; });
      return new RequestQueue;
    }();
    return *queue;
  }

  Lock lock() { return Lock(fork_safe_mutex(this)); }

  void submit(Request& request, double patience_seconds) {
    const Request::Terms& terms = request.terms_;
    const auto level = static_cast<size_t>(terms.priority);
    const auto may_enter = [&] {
      const auto account = accounts_.find(terms.admission);
      if (account == accounts_.end() || terms.admission->is_closed) return true;
      const auto [count, bytes] = account->second.waiting[level];
      return count == 0 ||
             (count < terms.admission->most_waiting && bytes + terms.bytes <= Admission::kMostWaitingBytes);
    };
    Lock held = lock();
    if (!changed_.wait_for(held, as_duration(may_block() ? patience_seconds : 0), may_enter)) {
      fail(Status::queue_full, "the queue is full: up to {} requests of each priority may wait",
           terms.admission->most_waiting);
    }
    if (terms.admission->is_closed) fail(Status::cancelled, "the model is closed");
    start_threads(terms.timeout_seconds > 0);

    request.times_.queued = now_ns();
    // All that can run out of memory comes before anything is queued.
    std::list account_entry = {request.shared_from_this()};
    std::list strand_entry = {&request};
    decltype(deadlines_) deadline;
    decltype(strands_) new_strand;
    if (terms.timeout_seconds > 0) {
      request.deadline_ = request.times_.queued + as_duration(terms.timeout_seconds).count();
      deadline.emplace(request.deadline_, &request);
    }
    if (terms.strand != nullptr) new_strand.try_emplace(terms.strand);
    Account& account = accounts_[terms.admission];

    request.in_account_ = account_entry.begin();
    account.unsettled.splice(account.unsettled.end(), account_entry);
    ++account.waiting[level].count;
    account.waiting[level].bytes += terms.bytes;
    deadlines_.merge(deadline);
    if (terms.timeout_seconds > 0 && deadlines_.begin()->second == &request) sooner_deadline_.notify_one();
    if (terms.strand != nullptr) {
      strands_.merge(new_strand);
      std::list<Request*>& strand = strands_.at(terms.strand);
      request.in_strand_ = strand_entry.begin();
      strand.splice(strand.end(), strand_entry);
      if (strand.size() > 1) return;
    }
    make_ready(request);
  }

  // For a request whose fate is sealed. One that is running ends itself.
  void withdraw(Request& request) {
    Lock held = lock();
    if (request.stage_ > Request::Stage::ready) return;
    take_out(request);
    held.unlock();
    request.error_ = std::make_exception_ptr(stopped(request.fate_));
    settle(request);
  }

  void close(Admission& admission) {
    Lock held = lock();
    admission.is_closed = true;
    changed_.notify_all();
    const auto account = accounts_.find(&admission);
    if (account == accounts_.end()) return;
    // From the back, so that nothing starts in place of what is cancelled.
    const std::vector unsettled(account->second.unsettled.rbegin(), account->second.unsettled.rend());
    held.unlock();
    for (const auto& request : unsettled) request->cancel();
    for (const auto& request : unsettled) request->wait(HUGE_VAL);
  }

 private:
  struct Account {
    struct Waiting {
      size_t count = 0;
      size_t bytes = 0;
    };
    std::list<std::shared_ptr<Request>> unsettled;
    std::array<Waiting, 3> waiting;
  };

  void start_threads(bool needs_timer) try {
    for (; runners_ < most_runners_; ++runners_) std::thread(&RequestQueue::serve, this).detach();
    if (needs_timer && !has_timer_) std::thread(&RequestQueue::keep_time, this).detach();
    has_timer_ = has_timer_ || needs_timer;
  } catch (const std::system_error& error) {
    fail(Status::out_of_memory, "cannot start a thread: {}", error.what());
  }

  void make_ready(Request& request) {
    std::list<Request*>& ready = ready_[static_cast<size_t>(request.terms_.priority)];
    request.in_ready_ = request.ready_entry_.begin();
    ready.splice(ready.end(), request.ready_entry_);
    request.stage_ = Request::Stage::ready;
    work_.notify_one();
  }

  void take_out(Request& request) {
    const auto level = static_cast<size_t>(request.terms_.priority);
    if (request.stage_.exchange(Request::Stage::running) == Request::Stage::ready)
      ready_[level].erase(request.in_ready_);
    Account::Waiting& waiting = accounts_.at(request.terms_.admission).waiting[level];
    --waiting.count;
    waiting.bytes -= request.terms_.bytes;
    changed_.notify_all();
  }

  // The highest priority first, but one that has been passed over this often goes next.
  Request* choose() {
    constexpr int kMostPasses = 8;
    size_t chosen = std::ranges::find_if_not(ready_, &std::list<Request*>::empty) - ready_.begin();
    if (chosen == ready_.size()) return nullptr;
    for (size_t level = chosen + 1; level < ready_.size(); ++level) {
      passes_[level] = ready_[level].empty() ? 0 : passes_[level] + 1;
      if (passes_[level] > kMostPasses) chosen = level;
    }
    passes_[chosen] = 0;
    return ready_[chosen].front();
  }

  [[noreturn]] void serve() {
    is_queue_thread = true;
    // Between two requests this thread still takes a processor, which other runs should not hand to the pool.
    std::optional<RunningClaim> between;
    for (;;) {
      Lock held = lock();
      between.reset();
      Request* request = nullptr;
      work_.wait(held, [&] { return (request = choose()) != nullptr; });
      take_out(*request);
      held.unlock();
      request->times_.started = now_ns();
      try {
        request->run();
      } catch (...) {
        int fate = Request::kUndecided;
        const bool was_stopped = !request->fate_.compare_exchange_strong(fate, Request::kCommitted) && fate > 0;
        request->error_ = was_stopped ? std::make_exception_ptr(stopped(fate)) : std::current_exception();
      }
      between.emplace();
      settle(*request);
    }
  }

  [[noreturn]] void keep_time() {
    is_queue_thread = true;
    for (;;) {
      Lock held = lock();
      sooner_deadline_.wait(held, [&] { return !deadlines_.empty(); });
      if (const int64_t left = deadlines_.begin()->first - now_ns(); left > 0) {
        sooner_deadline_.wait_for(held, std::chrono::nanoseconds(left));
        continue;
      }
      const auto late = deadlines_.extract(deadlines_.begin()).value().second->shared_from_this();
      held.unlock();
      late->cancel(Status::timed_out);
    }
  }

  void settle(Request& request) {
    request.times_.ended = now_ns();
    const Request* outer = std::exchange(being_notified, &request);
    try {
      request.notify();
    } catch (...) {
      if (!request.error_) request.error_ = std::current_exception();
    }
    being_notified = outer;

    const auto kept = request.shared_from_this();  // so that it is not destroyed under the lock
    const Lock held = lock();
    deadlines_.erase({request.deadline_, &request});
    if (const auto strand = strands_.find(request.terms_.strand); strand != strands_.end()) {
      std::list<Request*>& line = strand->second;
      line.erase(request.in_strand_);
      if (line.empty()) {
        strands_.erase(strand);
      } else if (line.front()->stage_ == Request::Stage::behind) {
        make_ready(*line.front());
      }
    }
    const auto account = accounts_.find(request.terms_.admission);
    account->second.unsettled.erase(request.in_account_);
    if (account->second.unsettled.empty()) accounts_.erase(account);
    request.stage_ = Request::Stage::settled;
    request.settled_.notify_all();
  }

  const int most_runners_ = available_threads();
  int runners_ = 0;
  bool has_timer_ = false;
  std::condition_variable work_;
  std::condition_variable changed_;  // there is room, or a model was closed
  std::condition_variable sooner_deadline_;
  std::array<std::list<Request*>, 3> ready_;
  std::array<int, 3> passes_ = {};
  std::unordered_map<const Admission*, Account> accounts_;
  std::unordered_map<const void*, std::list<Request*>> strands_;
  std::set<std::pair<int64_t, Request*>> deadlines_;
};

void Request::submit(const Terms& terms, double patience_seconds) {
  terms_ = terms;
  RequestQueue::instance().submit(*this, patience_seconds);
}

bool Request::cancel(Status why) {
  if (is_inherited()) return false;
  int fate = kUndecided;
  if (!fate_.compare_exchange_strong(fate, static_cast<int>(why))) return fate != kCommitted;
  RequestQueue::instance().withdraw(*this);
  return true;
}

bool Request::wait(double seconds) const {
  if (stage_ == Stage::settled || being_notified == this || is_inherited()) return true;
  Lock held = RequestQueue::instance().lock();
  return settled_.wait_for(held, as_duration(may_block() ? seconds : 0), [&] { return stage_ == Stage::settled; });
}

void Request::throw_if_failed() const {
  if (is_inherited()) fail(Status::cancelled, "the request belongs to the process that this one was forked from");
  if (error_) std::rethrow_exception(error_);
}

void Request::check() {
  if (const int fate = fate_.load(std::memory_order_relaxed); fate > 0) throw stopped(fate);
}

void Request::commit() {
  int fate = kUndecided;
  if (!fate_.compare_exchange_strong(fate, kCommitted)) throw stopped(fate);
}

void close_requests(Admission& admission) { RequestQueue::instance().close(admission); }

}  // namespace proa
