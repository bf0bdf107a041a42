// Draws a flame graph, and takes its clicks and keys.
import { freshCanvas, one, showTip, themeValue, writeWithin } from "./format.js";

/**
 * @import { TreeData } from "./data.js"
 * @import { Frame } from "./frames.js"
 * @import { Update } from "./state.js"
 *
 * @typedef {{frame: Frame, x: number, width: number, parent?: Box}} Box
 */

const FRAME_HEIGHT = 19;
const NARROWEST_FRAME = 1.5;
const DEEPEST_ROW = 400;
const MATCHED_COLOUR = [295, 85];
const UNMATCHED_COLOUR = [220, 6];

/** The frames that `parent` calls, side by side, the widest first. @param {Box} parent @param {number} scale Pixels per value */
function childBoxes(parent, scale) {
  const frames = parent.frame.children(NARROWEST_FRAME / scale).sort((a, b) => b.value - a.value);
  /** @type {Box[]} */
  const boxes = [];
  let x = parent.x;
  for (const frame of frames) {
    const width = frame.value * scale;
    boxes.push({ frame, x, width, parent });
    x += width;
  }
  return boxes;
}

export class Flame {
  canvas = one("#flame");
  /** @type {Box[][]} */
  rows = [];
  /** The keyboard's focus is the box at this depth and x. */
  depth = 0;
  x = 0;
  /** @type {TreeData | undefined} */
  names;
  /** @type {boolean[] | undefined} */
  marked;
  /** The depth of the frame that fills the width. */
  zoomed = 0;

  /** @param {Update} update */
  constructor(update) {
    const under = (/** @type {MouseEvent} */ event) => this.boxAt(Math.floor(event.offsetY / FRAME_HEIGHT), event.offsetX);
    const zoomTo = (/** @type {Box | undefined} */ box) => {
      if (!box) return;
      const zoom = [];
      for (let at = box; at.parent; at = at.parent) zoom.push(at.frame.name);
      update({ zoom: zoom.reverse() });
    };
    this.canvas.onmousemove = (event) => showTip(event, this.describe(under(event)));
    this.canvas.onmouseleave = (event) => showTip(event);
    this.canvas.onclick = (event) => zoomTo(under(event));
    this.canvas.onfocus = this.canvas.onblur = () => this.paint();
    this.canvas.onkeydown = (event) => {
      if (event.key === "Enter") zoomTo(this.boxAt(this.depth, this.x));
      else if (event.key === "Escape") update({ zoom: [] });
      else if (event.key.startsWith("Arrow")) this.move(event.key);
      else return;
      event.preventDefault();
    };
  }

  /** @param {number} depth @param {number} x */
  boxAt(depth, x) {
    return this.rows[depth]?.find((box) => box.x <= x && x < box.x + box.width);
  }

  /** @param {Box} box */
  label(box) {
    return box.frame.name === 0 ? "all" : (this.names?.names[box.frame.name] ?? "");
  }

  /** @param {Box | undefined} box */
  describe(box) {
    return box ? `${this.label(box)}\n${box.frame.describe()}\n${this.names?.modules[box.frame.name]}` : "";
  }

  /** @param {string} key */
  move(key) {
    const box = this.boxAt(this.depth, this.x);
    if (!box) return;
    let depth = this.depth;
    if (key === "ArrowDown") ++depth;
    if (key === "ArrowUp") --depth;
    const row = this.rows[depth] ?? [];
    let next;
    if (key === "ArrowDown") next = row.find((other) => other.parent === box);
    else if (key === "ArrowUp") next = row.find((other) => other === box.parent);
    else next = row[row.indexOf(box) + (key === "ArrowRight" ? 1 : -1)];
    if (!next) return;
    this.depth = depth;
    this.x = next.x + next.width / 2;
    this.paint();
    const frames = one("#flames");
    const rowAtTop = depth * FRAME_HEIGHT;
    const rowAtBottom = rowAtTop + FRAME_HEIGHT - frames.clientHeight;
    frames.scrollTop = Math.min(rowAtTop, Math.max(frames.scrollTop, rowAtBottom));
  }

  /** @param {Frame} root @param {TreeData} names @param {number[]} zoom @param {boolean[] | undefined} marked By name */
  show(root, names, zoom, marked) {
    const width = this.canvas.clientWidth;
    /** @type {Box} */
    let top = { frame: root, x: 0, width };
    this.rows = [[top]];
    for (const name of zoom) {
      const frame = top.frame.children(Number.MIN_VALUE).find((child) => child.name === name);
      if (!frame) break;
      top = { frame, x: 0, width, parent: top };
      this.rows.push([top]);
    }
    // Zooming into the last row shows the rows beyond it.
    this.rows = this.rows.slice(-DEEPEST_ROW / 4);
    this.zoomed = this.depth = this.rows.length - 1;
    const scale = width / top.frame.value;
    let row = [top];
    while (top.frame.value > 0 && this.rows.length <= DEEPEST_ROW) {
      row = row.flatMap((parent) => childBoxes(parent, scale));
      if (row.length === 0) break;
      this.rows.push(row);
    }
    Object.assign(this, { names, marked, x: 0 });
    this.paint();
  }

  /** Hue and saturation. A search greys out all but its matches. @param {Frame} frame */
  colourOf(frame) {
    if (!this.marked) return frame.tint();
    return this.marked[frame.name] ? MATCHED_COLOUR : UNMATCHED_COLOUR;
  }

  paint() {
    const { context } = freshCanvas(this.canvas, this.rows.length * FRAME_HEIGHT);
    const lightness = themeValue("flame");
    const text = themeValue("text");
    this.rows.forEach((row, depth) => {
      context.globalAlpha = depth < this.zoomed ? 0.55 : 1;
      for (const box of row) {
        const [hue, saturation] = this.colourOf(box.frame);
        context.fillStyle = `hsl(${hue} ${saturation}% ${lightness})`;
        context.fillRect(box.x, depth * FRAME_HEIGHT, box.width - 0.5, FRAME_HEIGHT - 1);
        context.fillStyle = text;
        const label = depth === DEEPEST_ROW ? `(zoom in for deeper frames) ${this.label(box)}` : this.label(box);
        writeWithin(context, label, box.x, (depth + 0.5) * FRAME_HEIGHT, box.width);
      }
    });
    const focused = this.boxAt(this.depth, this.x);
    one("#frame").textContent = this.describe(focused).trim().replaceAll("\n", " · ");
    context.strokeStyle = text;
    if (focused && document.activeElement === this.canvas)
      context.strokeRect(focused.x + 0.5, this.depth * FRAME_HEIGHT + 0.5, focused.width - 1.5, FRAME_HEIGHT - 2);
  }
}
