#include "system/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "system/process.h"
#include "tuning.h"

namespace restride {

namespace {

constexpr std::chrono::microseconds kSpin{tuning::kSpinMicroseconds};

void relax() {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

template <class Done>
void spin_briefly(const Done& done, void (*pause)()) {
    const auto deadline = std::chrono::steady_clock::now() + kSpin;
    while (!done() && std::chrono::steady_clock::now() < deadline) pause();
}

class Pool {
  public:
    // Returns false if another caller is using the pool. The cores are busy then, so this caller
    // should work alone.
    bool try_run(Index count, int helpers, const std::function<void(Index)>& task) {
        std::unique_lock lock(mutex_);
        if (task_) return false;
        start_workers(helpers);
        if (shares_.size() != helpers + 1u) shares_ = std::vector<Share>(helpers + 1);
        for (Index i = 0; i <= helpers; ++i)
            shares_[i].next = count * i / (helpers + 1),
            shares_[i].end = count * (i + 1) / (helpers + 1);
        task_ = &task, wanted_ = helpers;
        lock.unlock();
        for (int i = 0; i < helpers; ++i) posted_.notify_one();
        drain(0);

        lock.lock();
        wanted_ = 0;  // a worker that has not arrived yet is not waited for
        lock.unlock();
        spin_briefly([&] { return working_ == 0; }, relax);
        lock.lock();
        left_.wait(lock, [&] { return working_ == 0; });
        task_ = nullptr;
        if (const auto error = std::exchange(error_, nullptr)) std::rethrow_exception(error);
        return true;
    }

  private:
    struct alignas(kLine) Share {
        std::atomic<Index> next;
        Index end;
    };

    void start_workers(int count) {
        if (workers_ >= count) return;
        [[maybe_unused]] const SignalsBlocked blocked;
        try {
            for (; workers_ < count; ++workers_) std::thread([this] { serve(); }).detach();
        } catch (const std::exception&) {  // at the system's limit, fewer threads do the same work
        }
    }

    void serve() {
        for (;;) {
            // Yielding lets another process take the core now, not in the middle of a task.
            spin_briefly([&] { return wanted_ > 0; }, [] { std::this_thread::yield(); });
            std::unique_lock lock(mutex_);
            posted_.wait(lock, [&] { return wanted_ > 0; });
            const int own = wanted_--;
            ++working_;
            lock.unlock();
            drain(own);
            lock.lock();
            if (--working_ == 0) left_.notify_one();
        }
    }

    void drain(std::size_t own) {
        try {
            for (std::size_t k = 0; k < shares_.size(); ++k) {
                Share& share = shares_[(own + k) % shares_.size()];
                for (Index i; (i = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;)
                    (*task_)(i);
            }
        } catch (...) {
            const std::lock_guard lock(mutex_);
            error_ = std::current_exception();
        }
    }

    std::mutex mutex_;
    std::condition_variable posted_, left_;
    const std::function<void(Index)>* task_ = nullptr;
    std::vector<Share> shares_;
    std::atomic<int> wanted_{0}, working_{0};
    int workers_ = 0;
    std::exception_ptr error_;
};

// Never destroyed: its threads may outlive the interpreter. A forked child has none of them, and
// the lock may have been held, so it starts a new pool.
Pool* pool = new Pool;
[[maybe_unused]] const int registered = on_fork(nullptr, nullptr, [] { pool = new Pool; });
std::atomic<int> threads{1};

}  // namespace

void set_threads(int count) { threads = count; }
int get_threads() { return threads; }

void parallel_for(Index count, Index bytes, const std::function<void(Index)>& task) {
    const Index helpers = std::min({Index(threads), count, bytes / tuning::kBytesPerThread}) - 1;
    if (helpers > 0 && pool->try_run(count, int(helpers), task)) return;
    for (Index i = 0; i < count; ++i) task(i);
}

}  // namespace restride
