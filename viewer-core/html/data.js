// What `analyze html` has put into the page. Times are nanoseconds.
import { one } from "./format.js";

/**
 * @typedef {"cpu" | "wall" | "wait"} Metric
 * @typedef {Record<Metric, number[]>} Times
 *
 * @typedef {object} TreeData Node 0 is above the roots, and a parent comes before its children.
 * @property {string[]} names By name id, like the next two
 * @property {string[]} modules
 * @property {number[]} system
 * @property {number[]} parent By node, like the next
 * @property {number[]} name
 *
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} group
 * @property {number} process
 * @property {number} cores
 * @property {string} coverage A digit for each bucket: 0 whole, 1 thinned, 2 paused, 3 lost
 *
 * @typedef {{start: number, end: number, name: string}} Span
 *
 * @typedef {object} Data
 * @property {Metric} metric
 * @property {TreeData} tree
 * @property {Times & Record<"bucket" | "lane" | "node" | "busy", number[]>} cells By bucket. Lanes count from 1, and
 *   0 is time without samples. `busy` is the number of cores at useful work, or 0 if the cell is not such work.
 * @property {number} start
 * @property {number} end
 * @property {number} step The length of a bucket
 * @property {number} period Between a thread's samples
 * @property {number[]} elapsed By bucket, without pauses
 * @property {boolean} whole No filter has picked samples, so the wall times add up to the elapsed time.
 * @property {boolean} waits
 * @property {Lane[]} lanes
 * @property {string} coverage The worst of all lanes
 * @property {(Span & {lane: number})[]} regions The longest first
 * @property {string} bottleneck
 * @property {Span[]} phases
 * @property {{tree: TreeData, now: Times, before: Times} | null} diff Self times by node
 */

export const COVERAGE_THINNED = "1";
export const COVERAGE_LOST = "3";

/** @returns {Promise<Data>} The last node of its tree is `[idle]`. */
export async function loadData() {
  const binary = atob(one("#data").textContent ?? "");
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; ++i) bytes[i] = binary.charCodeAt(i);
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  /** @type {Data} */
  const data = await new Response(inflated).json();
  const { tree } = data;
  tree.parent.push(0);
  tree.name.push(tree.names.length);
  tree.names.push("[idle]");
  tree.modules.push("[idle]");
  tree.system.push(0);
  return data;
}
