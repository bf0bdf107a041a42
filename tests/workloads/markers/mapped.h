/* What the markers cost a process in address space. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The total size of the mappings whose line in /proc/self/maps has `name`. */
static inline unsigned long mapped_kib(const char* name) {
  FILE* maps = fopen("/proc/self/maps", "r");
  if (!maps) abort();
  unsigned long bytes = 0;
  char line[512];
  while (fgets(line, sizeof line, maps)) {
    char* dash;
    const unsigned long start = strtoul(line, &dash, 16);
    if (strstr(line, name)) bytes += strtoul(dash + 1, NULL, 16) - start;
  }
  fclose(maps);
  return bytes / 1024;
}
