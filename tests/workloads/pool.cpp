// pool [SECONDS]: one TBB loop, `smooth`, called from two places, for SECONDS (default 4) of CPU time. Prints
// the CPU seconds that all threads together really worked for each caller.
#include <tbb/parallel_for.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "work.h"

namespace {

constexpr int kPieces = 16;
constexpr double kRoundSeconds = 0.05;
std::atomic<long> ocean_micros;
std::atomic<long> ice_micros;

}  // namespace

extern "C" KEEP void smooth(double duration, std::atomic<long>& spent) {
  tbb::parallel_for(0, kPieces, [&](int) {
    const double start = cpu_now();
    FINE_BURN(duration / kPieces);
    spent += static_cast<long>((cpu_now() - start) * 1e6);
  });
}

extern "C" KEEP void ocean() {
  smooth(0.7 * kRoundSeconds, ocean_micros);
  NO_TAIL_CALL();
}

extern "C" KEEP void ice() {
  smooth(0.3 * kRoundSeconds, ice_micros);
  NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  const double duration = argc > 1 ? std::atof(argv[1]) : 4;
  for (int step = 0; step < duration / kRoundSeconds; ++step) {
    ocean();
    ice();
  }
  std::printf("ocean %.6f\nice %.6f\n", static_cast<double>(ocean_micros) / 1e6,
              static_cast<double>(ice_micros) / 1e6);
}
