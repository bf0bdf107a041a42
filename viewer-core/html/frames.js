// The three shapes of the flame graph. Frames are made only as they are drawn.
import { formatShare, formatTime, hashFraction } from "./format.js";

/**
 * @import { Data, Metric, TreeData } from "./data.js"
 * @import { Selected } from "./select.js"
 * @import { Tree } from "./tree.js"
 *
 * @typedef {object} Frame
 * @property {number} name An id; 0 for the root
 * @property {number} value Its width
 * @property {(least: number) => Frame[]} children Those of at least that value
 * @property {() => string} describe
 * @property {() => [number, number]} tint Hue and saturation
 */

/** The program is warm, system code cool, and what has no code grey. @param {TreeData} data @param {number} name @returns {[number, number]} */
function tintOf(data, name) {
  const hasNoCode = name === 0 || data.names[name] === data.modules[name] || !data.modules[name];
  if (hasNoCode) return [220, 8];
  const variation = hashFraction(data.names[name]);
  return data.system[name] ? [190 + 30 * variation, 45] : [14 + 34 * variation, 85];
}

/** @param {Tree} tree @param {ArrayLike<number>} total @param {number} node @param {number} least */
function wideChildren(tree, total, node, least) {
  const children = [];
  for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child])
    if (total[child] >= least) children.push(child);
  return children;
}

/** @param {Tree} tree @param {Selected} selected @param {number} node @returns {Frame} */
export function topDownFrame(tree, selected, node = 0) {
  const { self, total } = selected;
  return {
    name: tree.name[node],
    value: total[node],
    children: (least) => wideChildren(tree, total, node, least).map((child) => topDownFrame(tree, selected, child)),
    describe: () => `${formatTime(total[node])} (${formatShare(total[node], total[0])}), self ${formatTime(self[node])}`,
    tint: () => tintOf(tree.data, tree.name[node]),
  };
}

/**
 * The tree from the leaves up. A frame holds the stacks that pass through it, each with a cursor at its next caller.
 * Its children are those stacks grouped by the cursor's name, with the cursor moved one caller up.
 * @param {Tree} tree @param {Selected} selected @returns {Frame}
 */
export function invertedFrame(tree, { self, total }) {
  // By name. All frames share it, so each leaves it zeroed.
  const sums = new Float64Array(tree.data.names.length);
  /**
   * @param {number} name @param {number} value
   * @param {number[]} stacks Pairs: the node that is next, and the value of its stack
   * @returns {Frame}
   */
  const frame = (name, value, stacks) => ({
    name,
    value,
    describe: () => `${formatTime(value)} (${formatShare(value, total[0])})`,
    tint: () => tintOf(tree.data, name),
    children(least) {
      /** @type {Map<number, number[]>} */
      const wide = new Map();
      for (let i = 0; i < stacks.length; i += 2) sums[tree.name[stacks[i]]] += stacks[i + 1];
      for (let i = 0; i < stacks.length; i += 2) {
        const node = stacks[i];
        const stackValue = stacks[i + 1];
        const id = tree.name[node];
        if (sums[id] < least || node === 0) continue;
        if (!wide.has(id)) wide.set(id, []);
        wide.get(id)?.push(tree.parent[node], stackValue);
      }
      const frames = [...wide].map(([id, callers]) => frame(id, sums[id], callers));
      for (let i = 0; i < stacks.length; i += 2) sums[tree.name[stacks[i]]] = 0;
      return frames;
    },
  });
  const leaves = [];
  for (let node = 1; node < self.length; ++node) if (self[node] > 0) leaves.push(node, self[node]);
  return frame(0, total[0], leaves);
}

/**
 * Each stack is as wide as in the run where it took longer, so what is gone shows too.
 * @param {Tree} tree @param {NonNullable<Data["diff"]>} diff @param {Metric} metric @returns {Frame}
 */
export function differentialFrame(tree, diff, metric) {
  const now = tree.totals(diff.now[metric]);
  const before = tree.totals(diff.before[metric]);
  const width = tree.totals(diff.now[metric].map((value, node) => Math.max(value, diff.before[metric][node])));
  /** @param {number} node @returns {Frame} */
  const frame = (node) => {
    const change = now[node] - before[node];
    const sign = change < 0 ? "" : "+";
    return {
      name: tree.name[node],
      value: width[node],
      children: (least) => wideChildren(tree, width, node, least).map(frame),
      describe: () => `${formatTime(before[node])} before, ${formatTime(now[node])} now (${sign}${formatTime(change)})`,
      tint: () => [change > 0 ? 4 : 215, Math.min(95, (200 * Math.abs(change)) / width[node])],
    };
  };
  return frame(0);
}
