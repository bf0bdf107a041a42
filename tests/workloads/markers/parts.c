/* parts: once each part.c has made its region, prints the KiB that markers map, and allocates 128 MiB. */
#include "mapped.h"

int main(void) {
  printf("mapped %lu\n", mapped_kib("candor-markers"));
  void* volatile block = malloc(128 << 20);
  const int failed = block == NULL;
  free(block);
  return failed;
}
