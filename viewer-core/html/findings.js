// What leaves cores idle.
import { formatTime, make, one } from "./format.js";
import { bucketRange } from "./state.js";
import { amountCell, nameCell } from "./table.js";
import { largest } from "./tree.js";

/**
 * @import { Data } from "./data.js"
 * @import { Selected } from "./select.js"
 * @import { Update } from "./state.js"
 * @import { Tree } from "./tree.js"
 */

const SERIAL_ROWS = 5;

/** @param {Data} data @param {Tree} tree @param {Selected} selected @param {Update} update */
export function showFindings(data, tree, { saving, elapsed }, update) {
  // System code is charged to its caller, as in `analyze serial`.
  const owner = new Int32Array(tree.size);
  const byName = new Float64Array(data.tree.names.length);
  for (let node = 1; node < tree.size; ++node) {
    const name = tree.name[node];
    owner[node] = data.tree.system[name] ? owner[tree.parent[node]] : name;
    byName[owner[node] || name] += saving[node];
  }
  const worthShowing = largest(byName, SERIAL_ROWS).filter((id) => byName[id] > elapsed / 1000);
  const rows = worthShowing.map((id) => {
    const name = nameCell(data.tree.names[id], () => update({ row: id, by: "function" }));
    return make("tr", {}, amountCell(byName[id], elapsed), name);
  });
  const phases = data.phases.map(({ start, end, name }) =>
    make("button", { onclick: () => update(bucketRange(data, start, end)) }, `${formatTime(start)}: ${name}`));
  one("#serial").replaceChildren(
    make("p", {}, data.bottleneck || "The run as a whole has no serial bottleneck."),
    make("p", { className: "dim" }, rows.length ? "The most that using all cores could save in the selection" : ""),
    make("table", {}, ...rows),
    make("p", { className: "dim" }, phases.length ? "Select a serial phase" : ""),
    make("p", {}, ...phases));
}
