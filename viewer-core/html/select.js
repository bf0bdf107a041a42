// Applies the time range, the threads and the metric, as `analyze top` does.
//
// Wall time must add up to the elapsed time. Samples claim their part first, and are scaled down if they claim
// too much. Time without samples gets what is left, and the rest of that is idle.

/**
 * @import { Data } from "./data.js"
 * @import { State } from "./state.js"
 * @import { Tree } from "./tree.js"
 *
 * @typedef {object} Selected By node:
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {Float64Array} saving The wall time that spreading its own work over all cores could save
 * @property {number} elapsed
 */

/** @param {Data} data @param {Tree} tree @param {State} state @returns {Selected} */
export function select(data, tree, state) {
  const { bucket, lane, node, busy, wall } = data.cells;
  const values = data.cells[state.metric];
  const picked = new Uint8Array(data.lanes.length + 1).fill(state.lanes.length > 0 ? 0 : 1);
  for (const id of state.lanes) picked[id] = 1;
  // By lane
  const cores = Float64Array.from([1, ...data.lanes.map((row) => Math.max(row.cores, 1))]);
  const self = new Float64Array(tree.size);
  const saving = new Float64Array(tree.size);
  const unsampled = [];
  let claimed = 0;
  for (let i = 0; i < bucket.length && bucket[i] < state.last; ++i) {
    if (bucket[i] < state.first || !picked[lane[i]]) continue;
    if (lane[i] === 0) {
      unsampled.push(i);
      continue;
    }
    self[node[i]] += values[i];
    claimed += wall[i];
    const idleShare = 1 - busy[i] / cores[lane[i]];
    if (idleShare > 0) saving[node[i]] += wall[i] * idleShare;
  }

  const elapsed = data.elapsed.slice(state.first, state.last).reduce((sum, time) => sum + time, 0);
  const addsUp = state.metric === "wall" && data.whole && state.lanes.length === 0;
  if (addsUp && claimed > elapsed) for (let id = 0; id < self.length; ++id) self[id] *= elapsed / claimed;
  let unclaimed = addsUp ? Math.max(elapsed - claimed, 0) : Infinity;
  for (const i of unsampled) {
    const value = Math.min(values[i], unclaimed);
    self[node[i]] += value;
    unclaimed -= value;
  }
  const idleNode = tree.size - 1;
  if (addsUp) self[idleNode] = unclaimed;
  return { self, total: tree.totals(self), saving, elapsed };
}
