// What a process does to its threads on POSIX systems. Windows has no fork, and no such signals.
#pragma once

#ifndef _WIN32
#include <pthread.h>
#include <signal.h>
#endif

namespace restride {

using ForkHook = void (*)();

#ifdef _WIN32

inline int on_fork(ForkHook, ForkHook, ForkHook) { return 0; }
struct SignalsBlocked {};

#else

inline int on_fork(ForkHook before, ForkHook in_parent, ForkHook in_child) {
    return pthread_atfork(before, in_parent, in_child);
}

// Threads that start while this lives block signals, so that the program's own threads get them.
class SignalsBlocked {
  public:
    SignalsBlocked() {
        sigset_t signals;
        sigfillset(&signals);
        const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
        for (const int fault : faults) sigdelset(&signals, fault);
        pthread_sigmask(SIG_BLOCK, &signals, &before_);
    }
    ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  private:
    sigset_t before_;
};

#endif

}  // namespace restride
