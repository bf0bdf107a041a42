// Pairs of loops: a compiler can vectorise the first of each, and a dependence keeps the second scalar.
// It includes nothing, so that it compiles for any target.
#define KERNEL extern "C" __attribute__((noinline)) void

KERNEL axpy_free(double* __restrict y, const double* __restrict x, double a, long n) {
  for (long i = 0; i < n; ++i) y[i] += a * x[i];
}

KERNEL axpy_chained(double* __restrict y, const double* __restrict x, double a, long n) {
  for (long i = 1; i < n; ++i) y[i] = a * y[i - 1] + x[i];
}

KERNEL stencil_free(float* __restrict out, const float* __restrict in, long rows, long columns) {
  for (long row = 1; row < rows - 1; ++row)
    for (long i = row * columns + 1; i < (row + 1) * columns - 1; ++i)
      out[i] = 0.25F * (in[i - 1] + in[i + 1] + in[i - columns] + in[i + columns]);
}

KERNEL stencil_chained(float* grid, long rows, long columns) {
  for (long row = 1; row < rows - 1; ++row)
    for (long i = row * columns + 1; i < (row + 1) * columns - 1; ++i)
      grid[i] = 0.25F * (grid[i - 1] + grid[i + 1] + grid[i - columns] + grid[i + columns]);
}

KERNEL mix_free(unsigned* __restrict out, const unsigned* __restrict in, long n) {
  for (long i = 0; i < n; ++i) out[i] = (in[i] ^ (in[i] >> 7)) + out[i];
}

KERNEL mix_chained(unsigned* __restrict out, const unsigned* __restrict in, long n) {
  for (long i = 1; i < n; ++i) out[i] = (out[i - 1] ^ (out[i - 1] >> 7)) + in[i];
}
