// The table by function or module, and the callers and callees of one row.
import { all, formatShare, formatTime, make, one } from "./format.js";
import { largest } from "./tree.js";

/**
 * @import { Selected } from "./select.js"
 * @import { State, Update } from "./state.js"
 * @import { Grouping } from "./tree.js"
 */

const TABLE_ROWS = 100;
const NEIGHBOUR_ROWS = 8;

/** @param {number} value @param {number} whole */
export function amountCell(value, whole) {
  const cell = make("td", { className: "amount" }, formatTime(value), make("small", {}, formatShare(value, whole)));
  cell.style.setProperty("--share", formatShare(value, whole));
  cell.dataset.seconds = String(value / 1e9);
  return cell;
}

/** @param {string} name @param {() => void} onclick */
export const nameCell = (name, onclick) => make("td", { title: name }, make("button", { onclick }, name));

/** @param {Grouping} groups @param {Selected} selected @param {number} row @param {Update} update */
function showCalls(groups, { total }, row, update) {
  const { callers, callees } = groups.neighbours(row, total);
  const list = (/** @type {string} */ title, /** @type {Float64Array} */ values) => {
    const ids = largest(values, NEIGHBOUR_ROWS + 1);
    const rows = ids.slice(0, NEIGHBOUR_ROWS).map((id) =>
      make("tr", {}, amountCell(values[id], total[0]), nameCell(groups.labels[id], () => update({ row: id }))));
    const more = ids.length > rows.length ? `, the first ${rows.length}` : "";
    return [make("p", { className: "dim" }, ids.length ? title + more : `${title}: none`), make("table", {}, ...rows)];
  };
  one("#calls").replaceChildren(make("h3", {}, groups.labels[row]), ...list("Called by", callers), ...list("Calls", callees));
}

/**
 * Sorts `ids`, and marks the column's header. Text ascends and times descend, unless `sort` starts with "-".
 * @param {number[]} ids @param {Grouping} groups @param {{self: Float64Array, total: Float64Array}} sums @param {string} sort
 */
function sortRows(ids, groups, sums, sort) {
  const column = sort.replace("-", "");
  const reversed = sort.startsWith("-");
  const byText = column === "name" || column === "module";
  const texts = column === "name" ? groups.labels : groups.tree.data.modules;
  const values = column === "total" ? sums.total : sums.self;
  /** @param {number} a @param {number} b */
  const compare = (a, b) => {
    if (byText && texts[a] !== texts[b]) return texts[a] < texts[b] ? -1 : 1;
    return values[b] - values[a] || sums.total[b] - sums.total[a];
  };
  ids.sort(reversed ? (a, b) => compare(b, a) : compare);

  const ascending = byText ? !reversed : reversed;
  const direction = ascending ? "ascending" : "descending";
  for (const header of all("th[data-sort]")) header.ariaSort = header.dataset.sort === column ? direction : null;
}

/** @param {number} rows */
function tableFooter(rows) {
  if (rows === 0) return "Nothing matches.";
  return rows > TABLE_ROWS ? `${TABLE_ROWS} of ${rows} rows; search for the others` : "";
}

/** @param {Grouping} groups @param {Selected} selected @param {State} state @param {Update} update */
export function showTable(groups, selected, state, update) {
  const sums = groups.sums(selected.self, selected.total);
  const { modules } = groups.tree.data;
  const search = state.search.toLowerCase();
  const ids = [];
  for (let id = 1; id < modules.length; ++id)
    if (sums.total[id] > 0 && (!search || groups.labels[id].toLowerCase().includes(search))) ids.push(id);

  sortRows(ids, groups, sums, state.sort);

  const chosen = state.row ? groups.ofName[state.row] : ids[0];
  const hadFocus = one("#top tbody").contains(document.activeElement);
  one("#top tbody").replaceChildren(
    ...ids.slice(0, TABLE_ROWS).map((id) =>
      make("tr", { className: id === chosen ? "chosen" : "" },
        amountCell(sums.self[id], selected.total[0]),
        amountCell(sums.total[id], selected.total[0]),
        nameCell(groups.labels[id], () => update({ row: id })),
        make("td", { className: "dim" }, modules[id] === groups.labels[id] ? "" : modules[id]))));
  if (hadFocus) one("#top .chosen button")?.focus();
  one("#more").textContent = tableFooter(ids.length);
  if (chosen) showCalls(groups, selected, chosen, update);
  else one("#calls").replaceChildren();
}
