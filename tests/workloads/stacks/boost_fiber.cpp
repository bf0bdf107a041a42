// Works in a fiber of Boost.Context.
#include <boost/context/fiber.hpp>

#include "work.h"

extern "C" KEEP void leaf() { BURN(0.25); }
extern "C" KEEP void outer() {
  leaf();
  NO_TAIL_CALL();
}

int main() {
  using boost::context::fiber;
  fiber([](fiber&& home) {
    outer();
    return std::move(home);
  }).resume();
}
