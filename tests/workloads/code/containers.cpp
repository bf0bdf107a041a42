// Spends its time in std::sort and std::map, and prints the CPU time of the functions that call them.
#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "work.h"

template <class Value>
Value sort_values(size_t count) {
  std::mt19937 random(count);
  std::vector<Value> values(count);
  std::generate(values.begin(), values.end(), random);
  std::sort(values.begin(), values.end());
  return values[0];
}

size_t count_words(long count) {
  std::map<std::string, int> words;
  for (long i = 0; i < count; ++i) ++words[std::to_string(i * 7919 % 50021)];
  return words.size();
}

/// Runs `work` for about 0.3 s.
template <class Work>
void measure(const char* name, const Work& work) {
  const double start = cpu_now();
  while (cpu_now() < start + 0.3) {
    auto result = work();
    __asm__ volatile("" : : "g"(&result) : "memory");
  }
  std::printf("%s %f\n", name, cpu_now() - start);
}

int main() {
  measure("sort_doubles", [] { return sort_values<double>(100000); });
  measure("sort_integers", [] { return sort_values<unsigned>(100000); });
  measure("count_words", [] { return count_words(100000); });
  measure("lambda", [] {
    SPIN(100000);
    return 0;
  });
}
