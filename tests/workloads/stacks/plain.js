// Run with `node --perf-basic-prof`. Prints the path of its perf map.
function leaf() {
  let sum = 0;
  for (let i = 0; i < 1e6; i++) sum = (sum * 31 + i) | 0;
  return sum;
}
for (const end = Date.now() + 800; Date.now() < end; ) leaf();
console.log(`/tmp/perf-${process.pid}.map`);
