// Joins the parts: every change of state goes into the URL, and redraws the page.
import { loadData } from "./data.js";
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

const data = await loadData();
const tree = new Tree(data.tree);
const diffTree = data.diff && new Tree(data.diff.tree);
/** @type {Record<string, Grouping>} */
const groupings = {};
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let state = readState(data, location.hash);
let savingState = 0;

/** @type {import("./state.js").Update} */
const update = (changes) => {
  state = { ...state, ...changes };
  render();
  // Browsers limit how often the address may change.
  clearTimeout(savingState);
  savingState = setTimeout(() => history.replaceState(null, "", fragmentOf(data, state)), 100);
};
const timeline = new Timeline(data, () => state, update);
const flame = new Flame(update);

/** @param {Selected} selected */
function showFlame(selected) {
  const diff = state.view === "diff" ? data.diff : null;
  const shown = diff && diffTree ? diffTree : tree;
  const root = diff ? differentialFrame(shown, diff, state.metric) : (state.view === "up" ? invertedFrame : topDownFrame)(tree, selected);
  const search = state.search.toLowerCase();
  const marked = search ? shown.data.names.map((name) => name.toLowerCase().includes(search)) : undefined;
  flame.show(root, shown.data, state.zoom, marked);
  const self = diff ? diff.now[state.metric] : selected.self;
  const matched = marked ? shown.under(marked, self) : 0;
  one("#matched").textContent = marked ? `Matched: ${formatTime(matched)} (${formatShare(matched, shown.totals(self)[0])})` : "";
  one("#flame-legend").textContent = diff
    ? "Whole runs, whatever is selected above. Red has grown, blue has shrunk."
    : "Click to zoom. Warm: the program. Cool: system libraries and the kernel.";
}

function render() {
  const began = performance.now();
  document.documentElement.dataset.theme = state.theme || (prefersDark.matches ? "dark" : "light");
  for (const key of /** @type {const} */ (["metric", "view", "by"]))
    for (const button of all(`[data-${key}]`)) button.ariaPressed = String(button.dataset[key] === state[key]);
  field("#from").value = String(secondsAt(data, state.first));
  field("#to").value = String(Number(secondsAt(data, state.last).toFixed(6)));
  field("#search").value = state.search;

  const selected = select(data, tree, state);
  const lost = (state.lanes.length ? state.lanes.map((id) => data.lanes[id - 1]) : [data]).some(({ coverage }) =>
    /[13]/.test(coverage.slice(state.first, state.last)));
  one("#selected").textContent =
    `${formatTime(selected.total[0])} of ${state.metric === "cpu" ? "CPU" : state.metric} time in ${state.lanes.length || "all"} of the threads` +
    (lost ? ". Data in this selection is lost or thinned." : "");
  timeline.show(state);
  showFlame(selected);
  showTable((groupings[state.by] ??= new Grouping(tree, state.by === "module")), selected, state, update);
  showFindings(data, tree, selected, update);
  document.body.dataset.renderMs = String(performance.now() - began);
}

for (const key of ["metric", "view", "by"])
  for (const button of all(`[data-${key}]`))
    button.onclick = () => update({ [key]: button.dataset[key], ...(key === "view" && { zoom: [] }) });
for (const header of all("th[data-sort]"))
  header.onclick = () => update({ sort: `${state.sort === header.dataset.sort ? "-" : ""}${header.dataset.sort}` });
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
render();
