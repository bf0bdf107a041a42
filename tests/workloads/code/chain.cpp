// A chain of LENGTH different functions, each of which works a little. Compile it with -O0, and a long one
// with -ftemplate-depth.
#ifndef LENGTH
#define LENGTH 100
#endif

static volatile int sink;

template <int Level>
void link() {
  for (int i = 0; i < 100000; ++i) sink = i;
  if constexpr (Level > 0) link<Level - 1>();
}

int main() { link<LENGTH - 1>(); }
