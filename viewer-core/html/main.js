// Joins the parts: every change of state goes into the URL, and redraws the page.
import { COVERAGE_LOST, COVERAGE_THINNED, loadData } from "./data.js";
import { showFindings } from "./findings.js";
import { Flame } from "./flame.js";
import { all, field, formatShare, formatTime, one } from "./format.js";
import { differentialFrame, invertedFrame, topDownFrame } from "./frames.js";
import { select } from "./select.js";
import { bucketRange, fragmentOf, readState, secondsAt } from "./state.js";
import { showTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { Grouping, Tree } from "./tree.js";

/** @import { Selected } from "./select.js" */

/** The parts of the state that a row of buttons chooses. */
const BUTTON_GROUPS = /** @type {const} */ (["metric", "view", "by"]);

const data = await loadData();
const tree = new Tree(data.tree);
const diffTree = data.diff && new Tree(data.diff.tree);
/** @type {Record<string, Grouping>} */
const groupings = {};
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let state = readState(data, location.hash);
let addressTimer = 0;

/** @type {import("./state.js").Update} */
const update = (changes) => {
  state = { ...state, ...changes };
  render();
  // Browsers limit how often the address may change.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => history.replaceState(null, "", fragmentOf(data, state)), 100);
};
const timeline = new Timeline(data, () => state, update);
const flame = new Flame(update);

/** What the flame graph shows: its root, the tree that has its names, and self times by node. @param {Selected} selected */
function flameContent(selected) {
  if (state.view === "diff" && data.diff && diffTree) {
    const root = differentialFrame(diffTree, data.diff, state.metric);
    return { root, shown: diffTree, self: data.diff.now[state.metric] };
  }
  const root = state.view === "up" ? invertedFrame(tree, selected) : topDownFrame(tree, selected);
  return { root, shown: tree, self: selected.self };
}

/** @param {Selected} selected */
function showFlame(selected) {
  const { root, shown, self } = flameContent(selected);
  const search = state.search.toLowerCase();
  const marked = search ? shown.data.names.map((name) => name.toLowerCase().includes(search)) : undefined;
  flame.show(root, shown.data, state.zoom, marked);

  let matchedText = "";
  if (marked) {
    const matched = shown.under(marked, self);
    const whole = shown.totals(self)[0];
    matchedText = `Matched: ${formatTime(matched)} (${formatShare(matched, whole)})`;
  }
  one("#matched").textContent = matchedText;
  one("#flame-legend").textContent =
    shown === diffTree
      ? "Whole runs, whatever is selected above. Red has grown, blue has shrunk."
      : "Click to zoom. Warm: the program. Cool: system libraries and the kernel.";
}

/** Whether data of the picked threads is lost or thinned in the chosen range. */
function selectionHasGaps() {
  const pickedCoverage = state.lanes.map((id) => data.lanes[id - 1].coverage);
  const coverages = pickedCoverage.length > 0 ? pickedCoverage : [data.coverage];
  return coverages.some((coverage) => {
    const inRange = coverage.slice(state.first, state.last);
    return inRange.includes(COVERAGE_THINNED) || inRange.includes(COVERAGE_LOST);
  });
}

/** @param {Selected} selected */
function describeSelection(selected) {
  const metric = state.metric === "cpu" ? "CPU" : state.metric;
  const threads = state.lanes.length || "all";
  const text = `${formatTime(selected.total[0])} of ${metric} time in ${threads} of the threads`;
  return selectionHasGaps() ? `${text}. Data in this selection is lost or thinned.` : text;
}

function showControls() {
  const systemTheme = prefersDark.matches ? "dark" : "light";
  document.documentElement.dataset.theme = state.theme || systemTheme;
  for (const key of BUTTON_GROUPS)
    for (const button of all(`[data-${key}]`)) button.ariaPressed = String(button.dataset[key] === state[key]);
  field("#from").value = String(secondsAt(data, state.first));
  field("#to").value = String(Number(secondsAt(data, state.last).toFixed(6)));
  field("#search").value = state.search;
}

function render() {
  const began = performance.now();
  showControls();
  const selected = select(data, tree, state);
  one("#selected").textContent = describeSelection(selected);
  timeline.show(state);
  showFlame(selected);
  groupings[state.by] ??= new Grouping(tree, state.by === "module");
  showTable(groupings[state.by], selected, state, update);
  showFindings(data, tree, selected, update);
  document.body.dataset.renderMs = String(performance.now() - began);
}

function connectControls() {
  for (const key of BUTTON_GROUPS)
    for (const button of all(`[data-${key}]`))
      button.onclick = () => {
        const choice = { [key]: button.dataset[key] };
        // A zoom is a path of frames, which means nothing in another view.
        update(key === "view" ? { ...choice, zoom: [] } : choice);
      };
  for (const header of all("th[data-sort]")) {
    const column = header.dataset.sort;
    header.onclick = () => update({ sort: state.sort === column ? `-${column}` : column });
  }
  if (!data.waits) Object.assign(one("[data-metric=wait]"), { disabled: true, title: "Record with collect --waits" });
  one("[data-view=diff]").hidden = !data.diff;
  field("#from").onchange = field("#to").onchange = () =>
    update(bucketRange(data, field("#from").valueAsNumber * 1e9, field("#to").valueAsNumber * 1e9));
  field("#search").oninput = () => update({ search: field("#search").value });
  one("#reset").onclick = () => update({ first: 0, last: data.elapsed.length, lanes: [], zoom: [] });
  one("#theme").onclick = () => update({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  window.onkeydown = (event) => {
    if (event.key !== "/" || event.target === one("#search")) return;
    event.preventDefault();
    one("#search").focus();
  };
  window.onhashchange = () => update(readState(data, location.hash));
  window.onresize = prefersDark.onchange = render;
}

connectControls();
render();
