/* A program with an interpreter of its own. */
#include "work.h"

void Py_Initialize(void);
int PyRun_SimpleStringFlags(const char* source, void* flags);

KEEP void run_script(void) {
  PyRun_SimpleStringFlags(
      "import time\n"
      "def scripted():\n"
      "  while time.thread_time() < 0.6: sum(range(5000))\n"
      "scripted()\n",
      NULL);
  NO_TAIL_CALL();
}

int main(void) {
  Py_Initialize();
  run_script();
  return 0;
}
