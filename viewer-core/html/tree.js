// Sums over the call tree.

/** @import { TreeData } from "./data.js" */

export class Tree {
  /** @param {TreeData} data */
  constructor(data) {
    this.data = data;
    this.size = data.parent.length;
    this.parent = Int32Array.from(data.parent);
    this.name = Int32Array.from(data.name);
    this.firstChild = new Int32Array(this.size);
    this.nextSibling = new Int32Array(this.size);
    for (let node = this.size - 1; node > 0; --node) {
      this.nextSibling[node] = this.firstChild[this.parent[node]];
      this.firstChild[this.parent[node]] = node;
    }
  }

  /** Each node's value with all that it calls. @param {ArrayLike<number>} self */
  totals(self) {
    const total = Float64Array.from(self);
    for (let node = this.size - 1; node > 0; --node) total[this.parent[node]] += total[node];
    return total;
  }

  /** The value of the stacks that have one of the marked names. @param {boolean[]} marked @param {ArrayLike<number>} self */
  under(marked, self) {
    const inside = new Uint8Array(this.size);
    let sum = 0;
    for (let node = 1; node < this.size; ++node) {
      inside[node] = marked[this.name[node]] ? 1 : inside[this.parent[node]];
      if (inside[node]) sum += self[node];
    }
    return sum;
  }
}

/** The tree's nodes by function or by module. A group's id is that of one of its names. */
export class Grouping {
  /** @param {Tree} tree @param {boolean} byModule */
  constructor(tree, byModule) {
    const { names, modules } = tree.data;
    const lastName = new Map(byModule ? modules.map((module, id) => [module, id]) : []);
    this.tree = tree;
    this.labels = byModule ? modules : names;
    this.ofName = Int32Array.from(modules, (module, id) => lastName.get(module) ?? id);
    this.ofNode = tree.name.map((id) => this.ofName[id]);
    /** Whether no caller is in the node's group, so that recursion counts once. */
    this.outermost = new Uint8Array(tree.size);
    const open = new Int32Array(names.length);
    for (let node = tree.firstChild[0]; node > 0; ) {
      this.outermost[node] = open[this.ofNode[node]]++ === 0 ? 1 : 0;
      let next = tree.firstChild[node];
      for (; !next && node > 0; node = tree.parent[node]) {
        --open[this.ofNode[node]];
        next = tree.nextSibling[node];
      }
      node = next;
    }
  }

  /** @param {Float64Array} self @param {Float64Array} total */
  sums(self, total) {
    const sums = { self: new Float64Array(this.labels.length), total: new Float64Array(this.labels.length) };
    for (let node = 1; node < self.length; ++node) {
      sums.self[this.ofNode[node]] += self[node];
      if (this.outermost[node]) sums.total[this.ofNode[node]] += total[node];
    }
    return sums;
  }

  /** By group: who enters `group`, and whom it calls. @param {number} group @param {Float64Array} total */
  neighbours(group, total) {
    const callers = new Float64Array(this.labels.length);
    const callees = new Float64Array(this.labels.length);
    // 1: in the group's outermost run of frames; 2: called from there, at any depth
    const place = new Uint8Array(total.length);
    for (let node = 1; node < total.length; ++node) {
      const parent = this.tree.parent[node];
      const inGroup = this.ofNode[node] === group;
      place[node] = inGroup && place[parent] < 2 ? 1 : place[parent] && 2;
      if (place[node] === 1 && place[parent] === 0 && parent > 0) callers[this.ofNode[parent]] += total[node];
      if (place[node] === 2 && place[parent] === 1) callees[this.ofNode[node]] += total[node];
    }
    return { callers, callees };
  }
}

/** The ids of the `limit` largest positive values, largest first. @param {Float64Array} values @param {number} limit */
export function largest(values, limit) {
  const least = values.length > limit ? values.slice().sort()[values.length - limit] : 0;
  const ids = [];
  for (let id = 0; id < values.length; ++id) if (values[id] > 0 && values[id] >= least) ids.push(id);
  return ids.sort((a, b) => values[b] - values[a]).slice(0, limit);
}
