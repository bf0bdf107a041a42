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
    this.outermost = this.findOutermost();
  }

  /** By node: whether no caller is in the node's group, so that recursion counts once. */
  findOutermost() {
    const { tree, ofNode } = this;
    const outermost = new Uint8Array(tree.size);
    // By group: its frames on the path from the root, in a depth-first walk
    const onPath = new Int32Array(this.labels.length);
    let node = tree.firstChild[0];
    while (node > 0) {
      if (onPath[ofNode[node]] === 0) outermost[node] = 1;
      ++onPath[ofNode[node]];
      let next = tree.firstChild[node];
      // From a leaf, climb until there is a sibling.
      while (!next && node > 0) {
        --onPath[ofNode[node]];
        next = tree.nextSibling[node];
        node = tree.parent[node];
      }
      node = next;
    }
    return outermost;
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
    // A stack has frames above the group, then its first unbroken run of frames inside, then all that is below.
    const [ABOVE, INSIDE, BELOW] = [0, 1, 2];
    const place = new Uint8Array(total.length);
    for (let node = 1; node < total.length; ++node) {
      const parent = this.tree.parent[node];
      const inGroup = this.ofNode[node] === group;
      if (inGroup && place[parent] !== BELOW) {
        place[node] = INSIDE;
        if (place[parent] === ABOVE && parent > 0) callers[this.ofNode[parent]] += total[node];
      } else if (place[parent] !== ABOVE) {
        place[node] = BELOW;
        if (place[parent] === INSIDE) callees[this.ofNode[node]] += total[node];
      }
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
