// timing.js PAGE: prints the milliseconds that the page takes to open, and the median for a new time range.
import { withPage } from "./browser.js";

await withPage(process.argv[2], async (page) => {
  console.log("open", await page.evaluate(() => performance.now()));
  const end = Number(await page.inputValue("#to"));
  const times = [];
  for (let step = 1; step <= 11; ++step) {
    const refilter = (field, value) => {
      const start = performance.now();
      field.value = value;
      field.onchange();
      field.getBoundingClientRect(); // Counts the layout too.
      return performance.now() - start;
    };
    times.push(await page.$eval("#from", refilter, (end * step) / 100));
  }
  console.log("refilter", times.sort((a, b) => a - b)[5]);
});
