// page.js SCENARIO PAGE ANALYZE DIR: uses the page of the result DIR as a person would.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { withPage } from "./browser.js";

const [scenario, file, program, dir] = process.argv.slice(2);
const analyze = (...options) => JSON.parse(execFileSync(program, [...options, dir, "--format", "json"]));

const tableOf = (page) =>
  page.$$eval("#top tbody tr", (rows) =>
    rows.map(({ cells }) => ({ self: +cells[0].dataset.seconds, total: +cells[1].dataset.seconds, name: cells[2].textContent })));

async function agreesWithTop(page, ...options) {
  const range = ["--from", await page.inputValue("#from"), "--to", await page.inputValue("#to")];
  const expected = analyze("top", ...range, ...options).rows;
  const shown = await tableOf(page);
  const sum = (rows, name, key) => rows.filter((row) => row.name === name).reduce((total, row) => total + row[key], 0);
  assert(shown.length > 0 && expected[0].self > 0);
  for (const { name } of [...shown.slice(0, 8), ...expected.slice(0, 8)])
    for (const key of ["self", "total"]) {
      const [here, there] = [sum(shown, name, key), sum(expected, name, key)];
      assert(Math.abs(here - there) < 0.0021, `${key} of ${name} with ${[...range, ...options]}: ${here}, but top has ${there}`);
    }
}

async function drag(page, from, to) {
  await page.click("#reset");
  const end = Number(await page.inputValue("#to"));
  const { x, y, width } = await page.locator("#overview").boundingBox();
  await page.mouse.move(x + (width * from) / end, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + (width * to) / end, y + 30, { steps: 3 });
  await page.mouse.up();
}

/** Walks down the widest frames with the keyboard. */
async function descendTo(page, name) {
  await page.focus("#flame");
  for (let depth = 0; !(await page.textContent("#frame")).startsWith(name); ++depth) {
    assert(depth < 20, `${name} is not in the flame graph`);
    await page.keyboard.press("ArrowDown");
  }
}

const scenarios = {
  async serial(page) {
    assert.equal(await page.$eval("body > :first-child", (element) => element.id), "completeness");
    assert.equal(await page.locator("#completeness button").count(), 0);
    assert.match(await page.textContent("#serial"), /assemble/);
    await agreesWithTop(page);
    assert.match((await tableOf(page))[0].name, /^solve/);
    await page.click("[data-metric=wall]");
    await agreesWithTop(page, "--metric", "wall");

    const phase = analyze("serial").phases.find(({ name }) => name.startsWith("assemble"));
    await drag(page, phase.from, phase.to);
    assert.match((await tableOf(page))[0].name, /^assemble/);
    await agreesWithTop(page, "--metric", "wall");
    await page.click("[data-by=module]");
    await agreesWithTop(page, "--metric", "wall", "--by", "module");

    await page.waitForURL(/by=module/);
    const before = await tableOf(page);
    await page.reload();
    await page.waitForSelector("body[data-render-ms]");
    assert.deepEqual(await tableOf(page), before);

    await page.click("#reset");
    await page.click("[data-by=function]");
    await page.click("[data-metric=cpu]");
    const thread = page.locator("#lanes label:not(.group)").last();
    await thread.click();
    await agreesWithTop(page, "--thread", (await thread.textContent()).match(/\d+(?=\D*$)/)[0]);
    await page.click("#reset");

    await page.click("h2");
    await page.keyboard.type("/assem");
    assert((await tableOf(page)).every(({ name }) => name.includes("assem")));
    const matched = parseFloat((await page.textContent("#matched")).match(/\((.*)%/)[1]) / 100;
    const { rows } = analyze("top");
    const truth = Math.max(...rows.filter(({ name }) => name.includes("assem")).map(({ total }) => total));
    assert(Math.abs(matched - truth / rows.reduce((sum, { self }) => sum + self, 0)) < 0.002);
    await page.fill("#search", "");

    await descendTo(page, "solve");
    await page.keyboard.press("Enter");
    await page.waitForURL(/zoom=/);
    await page.click("#flame", { position: { x: 600, y: 8 } });
    await page.waitForURL((url) => !url.hash.includes("zoom"));
    await page.click("[data-view=up]");
    await page.click("#flame", { position: { x: 20, y: 28 } });
    assert.match(await page.textContent("#frame"), /^solve/);
    await page.click("[data-view=diff]");
    assert.match(await page.textContent("#frame"), /before, .* now/);

    await page.click("th[data-sort=name]");
    const names = (await tableOf(page)).map(({ name }) => name);
    assert.deepEqual(names, names.toSorted());
    await page.click("#theme");
    assert.equal(await page.getAttribute("html", "data-theme"), "dark");
  },

  async job(page) {
    assert.match(await page.textContent("#completeness"), /truncated.*chunk_damaged.*rank 1/);
    assert.match(await page.textContent("#selected"), /lost/);
    assert.match(await page.textContent("#lanes"), /rank 0.*rank 2/);
    await agreesWithTop(page);
    await drag(page, 0.5, 1.2);
    await agreesWithTop(page);
    await page.click("[data-metric=wall]");
    await agreesWithTop(page, "--metric", "wall");
  },

  async names(page) {
    const name = "</script><img src=x onerror=alert(1)>";
    assert.equal((await tableOf(page))[0].name, name);
    await descendTo(page, name);
    await page.click("[data-view=diff]");
    await descendTo(page, name);
    await page.fill("#search", "<img");
    assert((await page.title()).includes(name));
    assert.equal(await page.locator("img").count(), 0);
  },
};

await withPage(file, scenarios[scenario]);
console.log("passed");
