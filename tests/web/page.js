// page.js BROWSER SCENARIO PAGE ANALYZE DIR [BASELINE]: uses the page of the result DIR as a person would.
import assert from "node:assert/strict";
import { Oracle, assertNear } from "./agreement.js";
import { withPage } from "./browser.js";
import { User } from "./user.js";

const [browser, scenario, file, program, dir, baseline] = process.argv.slice(2);

/** A change can have either sign: the whole run grows by less than a machine drifts. */
async function checkNetChange(user, expected) {
  const [, amount, unit] = (await user.text("#net")).match(/All wall time: .* to .*, ([+-][\d.]+) (m?s),/);
  assertNear(Number(amount) / (unit === "ms" ? 1000 : 1), expected, "the net change");
}

async function comparesWithBaseline(user, oracle) {
  assert(await user.isInWindow("#changes"));
  assert.match(await user.text("#gate"), /FAIL.*assemble/);
  for (const metric of ["cpu", "wall"]) {
    await user.click(`[data-metric=${metric}]`);
    const { rows, change } = oracle.analyze("diff", "--baseline", baseline, "--metric", metric);
    if (metric === "wall") await checkNetChange(user, change);
    for (const { name, seconds } of (await user.rows("#changes")).slice(0, 5)) {
      // Functions of different modules can share a name.
      const distance = (one) => Math.abs(one.baseline - seconds[0]) + Math.abs(one.self - seconds[1]);
      const [row] = rows.filter((one) => one.name === name).sort((a, b) => distance(a) - distance(b));
      [row.baseline, row.self, row.change, row.noise].forEach((value, i) => assertNear(seconds[i], value, `column ${i} of ${name}`));
    }
  }
  assert.match(await user.text("#changes tr:has(.grown)"), /assemble/);
}

async function followsFinding(user) {
  await user.click("#findings a[href*=idle]");
  await user.address(/search=assemble/);
  assert.equal((await user.names("#top"))[0], "assemble");
  assert((await user.names("#savings")).includes("assemble"));
  await user.click("#phases button");
  await user.type("#search", "x");
  await user.press("Escape");
  assert.equal((await user.names("#top"))[0], "assemble");
}

async function undoesWithBack(user) {
  await user.go("#pane=profile");
  const whole = await user.range();
  await user.drag(0.2, 0.7);
  assert(await user.isInWindow("#top"));
  const dragged = await user.range();
  await user.descendTo("solve");
  await user.press("Enter");
  await user.address(/zoom=/);
  assert.match(await user.text("#side-title"), /^solve/);
  assert(await user.hasFocus("#flame"));
  const before = await user.rows("#top");
  await user.page.reload();
  await user.page.waitForSelector("body[data-render-ms]");
  assert.deepEqual(await user.rows("#top"), before);
  assert.match(await user.text("#frame"), /^solve/);

  await user.go(-1);
  await user.address(/zoom=/, false);
  assert.deepEqual(await user.range(), dragged);
  await user.go(-1);
  assert.deepEqual(await user.range(), whole);
}

async function worksByKeyboard(user, oracle) {
  await user.go("#pane=profile&metric=cpu");
  const whole = await user.range();
  await user.page.focus("#overview");
  await user.press("ArrowRight");
  assert.notDeepEqual(await user.range(), whole);
  await user.press("Escape");
  assert.deepEqual(await user.range(), whole);

  await user.press("/");
  await user.page.keyboard.type("assemble ");
  assert.deepEqual(await user.names("#top"), ["assemble"]);
  assert.equal(await user.text("#side-title"), "assemble");
  const { rows } = oracle.analyze("top");
  const truth = rows.find(({ name }) => name === "assemble").total / rows.reduce((sum, { self }) => sum + self, 0);
  assert(Math.abs(parseFloat((await user.text("#matched")).match(/\((.*)%/)[1]) / 100 - truth) < 0.002);
  await user.press("Escape");

  await user.page.focus("#top tbody button");
  await user.press("ArrowDown", "Enter");
  assert(await user.hasFocus("#top"));
  assert.equal(await user.text("#side-title"), (await user.names("#top"))[1]);
  await user.press("Tab", "Tab", "Tab");
  assert(await user.hasFocus("#callers"));
  await user.press("?");
  assert(await user.isInWindow("#keys"));
  await user.press("Escape");
}

async function refusesNonsense(user) {
  await user.go("#pane=profile&from=0.3");
  await user.type("#to", "0.1");
  await user.press("Enter");
  assert.match(await user.text("#selected"), /The end must come after the start/);
  const { x, y, width } = await user.box("#overview");
  await user.page.mouse.move(Math.floor(x + width - 2), Math.round(y + 30));
  assert(await user.isInWindow("#tip"));
}

async function showsCode(user, oracle) {
  await user.go("#pane=source");
  const [line] = (await user.rows("#source-lines")).filter(({ seconds }) => seconds.length > 0);
  assertNear(line.seconds[0], oracle.analyze("top", "--by", "line").rows[0].self, "the hottest line");
  assert.match(line.cells.at(-1), /void solve/);
  await user.go("#pane=loops");
  assert.match(await user.text("#loop-rows .chosen"), /solve/);
  const inLoop = (await user.rows("#instructions")).reduce((sum, { seconds }) => sum + (seconds[0] ?? 0), 0);
  assertNear(inLoop, Math.max(...oracle.analyze("loops").rows.map(({ self }) => self)), "the hottest loop");
}

const scenarios = {
  async serial(user, oracle) {
    assert.equal(await user.page.$eval("body > :first-child", (element) => element.id), "completeness");
    for (const step of [comparesWithBaseline, followsFinding, undoesWithBack, worksByKeyboard, refusesNonsense, showsCode])
      await step(user, oracle);
    await oracle.checkRandomChoices(12);
    assert.match(await user.text("#lanes"), /Memory/);
    assert.deepEqual(await user.barriers(), []);
  },

  async recursive(user, oracle) {
    await user.type("#search", "walk");
    assert.deepEqual((await user.names("#callers")).toSorted(), ["main", "visit"]);
    assert((await user.names("#callees")).includes("heavy"));
    await oracle.checkNeighbours("walk");
    await user.drag(0.3, 0.6);
    await oracle.checkNeighbours("walk");
    await user.go("#by=module&search=recursive");
    const { total } = oracle.analyze("top", "--by", "module").rows[0];
    for (const { name, seconds } of await user.rows("#callees")) assert(seconds[0] < total / 2, `it does not call ${name} that long`);
    await oracle.checkRandomChoices(6);
  },

  async thinned(user, oracle) {
    assert.match(await user.text("#unknown"), /thinned/);
    await oracle.checkRandomChoices(8);
  },

  async mpi(user, oracle) {
    await oracle.checkRandomChoices(9);
    await user.click("[data-pane=ranks]");
    const { ranks } = oracle.analyze("imbalance");
    const shown = await user.rows("#rank-rows");
    assert.equal(shown.length, 2);
    const mpi = oracle.analyze("mpi");
    const cpu = oracle.analyze("top", "--by", "rank").rows;
    for (const { name, seconds } of shown) {
      const isIt = (row) => String(row.rank ?? row.name) === name;
      const expected = [ranks.find(isIt).work, mpi.ranks.find(isIt).mpi, cpu.find(isIt).self];
      expected.forEach((value, i) => assertNear(seconds[i], value, `column ${i} of rank ${name}`));
    }
    const [call] = mpi.rows;
    assert.match(await user.text("#mpi-calls"), new RegExp(`${call.name}\\s+${call.caller}.*${call.self.toFixed(3)} s`));
    assert.deepEqual(await user.barriers(), []);
  },

  async outlier(user, oracle) {
    await user.click("[data-pane=ranks]");
    assert.match(await user.text("#heat-shown"), /most unusual of/);
    const outlier = String(oracle.analyze("imbalance").ranks[0].rank);
    assert.equal((await user.names("#rank-rows"))[0], outlier);
    await user.click("#rank-rows tbody button");
    assert.doesNotMatch(await user.text("#heat-shown"), /most unusual of/);
    assert.equal((await user.names("#rank-rows"))[0], outlier);
  },

  async gpu(user, oracle) {
    assert.match(await user.text("#lanes"), /GPU 1, stream 9/);
    await oracle.checkRandomChoices(6);
    await user.click("[data-metric=gpu]");
    assert.equal((await user.names("#top"))[0], "relax(long)");
  },

  async damaged(user, oracle) {
    assert.match(await user.text("#completeness"), /truncated.*chunk_damaged.*rank 1/s);
    assert.match(await user.text("#selected"), /lost/);
    assert.match(await user.text("#lanes"), /rank 0.*rank 2/s);
    await oracle.checkTop();
    await user.drag(0.25, 0.6);
    await user.click("[data-metric=wall]");
    await oracle.checkTop("--metric", "wall");
    assert.deepEqual(await user.barriers(), []);
  },

  /** Its end is gone. */
  async lost(user) {
    assert.match(await user.text("#findings"), /Cannot tell/);
    // How many rows are drawn depends on the room that the filters leave.
    const firstRows = async () => (await user.rows("#top")).slice(0, 3);
    const rows = await firstRows();
    assert.match(rows[0].name, /lost/);
    await user.click("#lanes input");
    assert.deepEqual(await firstRows(), rows);
    await user.drag(0.85, 0.95);
    assert.match(await user.text("#unknown"), /lost, so what ran is .*unknown/);
    assert.doesNotMatch(await user.text("#selected"), /^0\.0 ms/);
  },

  /** It has no samples. */
  async paused(user) {
    assert.match(await user.text("#findings"), /Cannot tell/);
    assert.match(await user.text("#selected"), /paused/);
    assert.doesNotMatch(await user.text("#profile"), /Nothing matches|^0\.0 ms of/m);
    for (const pane of ["source", "loops", "threads"]) await user.click(`[data-pane=${pane}]`);
  },

  async python(user) {
    await user.click("[data-pane=source]");
    assert.match(await user.text("#source-lines"), /steady\.py:\d+\s+\w/);
  },

  async names(user) {
    const name = "</script><img src=x onerror=alert(1)>";
    await user.descendTo(name, "#diff-flame", "#diff-frame");
    await user.click("[data-pane=profile]");
    assert.equal((await user.names("#top"))[0], name);
    await user.descendTo(name);
    await user.type("#search", "<img");
    for (const pane of ["source", "loops", "threads"]) await user.click(`[data-pane=${pane}]`);
    assert((await user.page.title()).includes(name));
    assert.equal(await user.count("img"), 0);
  },
};

await withPage(browser, file, (page) => {
  const user = new User(page);
  return scenarios[scenario](user, new Oracle(program, dir, user));
});
console.log("passed");
