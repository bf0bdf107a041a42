// Learns where the program starts parallel work, from the stacks of the threads that start it.
//
//   main > ocean > smooth > GOMP_parallel > smooth._omp_fn.0 > ...
//                  ^ site   ^ bridge        ^ body
//
// A *site* is a frame of the program that calls a runtime with workers. A *body* is a function of the program
// that the runtime calls back. A worker's stack has the body, and lacks all before it. The thread that
// started the work takes part in it, and so shows which bodies belong to which site.
//
// OpenBLAS's bodies are its own functions, and the site is the program's call of a routine such as `dgemm_`.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "viewer-core/ingest/catalog.h"

namespace candor {

class ForkSites {
 public:
  explicit ForkSites(Catalog& catalog) : catalog_(catalog) {}

  void learn(uint32_t stack);
  /// The stack under which the frame `worker_body` belongs, if a thread with `stack` started it. Zero if
  /// that thread is at no site of this body.
  uint32_t caller_for(uint32_t stack, uint32_t worker_body);
  /// Whether a worker has been seen to start a team for `body`.
  bool is_nested(uint32_t body) const { return nested_bodies_.contains(body); }
  /// The frames of `stack` that follow its ancestor `cut`, put under `caller`.
  uint32_t graft(uint32_t caller, uint32_t cut, uint32_t stack);
  /// The longest start that both stacks have, if it reaches a site; otherwise zero.
  uint32_t common_caller(uint32_t first, uint32_t second) const;
  /// Bounds the memory of remembered answers.
  void forget_answers();

 private:
  /// One call into a runtime. All three are stacks.
  struct Fork {
    uint32_t site = 0;
    uint32_t entry = 0;  // The runtime's first frame
    uint32_t body = 0;   // Zero where the thread is in the runtime itself
  };
  /// An example of the frames that lead from a site to a body.
  struct Bridge {
    uint32_t site = 0;
    uint32_t end = 0;
  };

  static uint64_t pair_key(uint32_t first, uint32_t second) { return uint64_t{first} << 32 | second; }
  std::vector<Fork> forks_of(uint32_t stack) const;
  uint32_t find_caller(uint32_t stack, uint32_t body);
  void learn_blas_call(uint32_t stack);
  uint32_t find_blas_caller(uint32_t stack, uint32_t body) const;

  Catalog& catalog_;
  std::vector<bool> learnt_;                      // By stack
  std::unordered_map<uint64_t, Bridge> bridges_;  // By the site's location and the body
  std::unordered_set<uint32_t> bodies_;           // That have a bridge
  std::unordered_set<uint32_t> nested_bodies_;
  std::unordered_map<uint32_t, std::unordered_set<uint32_t>> blas_routines_;  // That call each function
  std::unordered_map<uint64_t, uint32_t> callers_;                            // Answers of `caller_for`
  std::unordered_map<uint64_t, uint32_t> grafts_;  // Answers of `graft`, by caller and stack
};

}  // namespace candor
