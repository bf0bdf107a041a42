/** Run with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit. Prints the path of its perf map. */
public class Plain {
  static long sink;

  static void leaf() {
    for (int i = 0; i < 1000000; i++) sink = sink * 31 + i;
  }

  public static void main(String[] arguments) {
    for (long end = System.nanoTime() + 1500000000L; System.nanoTime() < end; ) leaf();
    System.out.println("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
  }
}
