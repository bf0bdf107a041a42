// The timeline: busy cores, and each thread's activity. It chooses the time range and the threads.
import { formatShare, formatTime, freshCanvas, make, one, scatter, showTip, themeValue, writeWithin } from "./format.js";
import { bucketRange, secondsAt } from "./state.js";

/**
 * @import { Data } from "./data.js"
 * @import { State, Update } from "./state.js"
 */

const LANE_HEIGHT = 18;
const AXIS_HEIGHT = 16;
const OVERVIEW_HEIGHT = 60;
const ACTIVITIES = ["work", "spin", "wait"];
const COVERAGES = ["", "thinned", "paused", "lost"];

/** Dots for thinned data, lines for a pause, and hatching for a loss. @param {CanvasRenderingContext2D} pen @param {string} kind */
function coveragePattern(pen, kind) {
  const tile = make("canvas", { width: 6, height: 6 });
  const dots = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  dots.fillStyle = themeValue(kind);
  if (kind === "lost") for (let i = 0; i < 12; ++i) dots.fillRect((i + (i > 5 ? 1 : 0)) % 6, 5 - (i % 6), 1, 1);
  else dots.fillRect(0, 0, kind === "paused" ? 6 : 2, kind === "paused" ? 1 : 2);
  return pen.createPattern(tile, "repeat") ?? "";
}

export class Timeline {
  /** @type {{lanes: number[], box: HTMLInputElement}[]} */
  rows = [];
  /** What the canvases show without a selection, and the size and theme that it is for. */
  pictures = { key: "", canvases: /** @type {HTMLCanvasElement[]} */ ([]) };

  /** @param {Data} data @param {() => State} state @param {Update} update */
  constructor(data, state, update) {
    this.data = data;
    this.count = data.elapsed.length;
    /** By lane, where 0 has the sum; then by bucket and activity. */
    this.times = Array.from({ length: data.lanes.length + 1 }, () => new Float64Array(this.count * 3));
    const { bucket, lane, busy, cpu, wait } = data.cells;
    for (let i = 0; i < bucket.length; ++i) {
      if (lane[i] === 0) continue;
      const at = bucket[i] * 3 + (busy[i] > 0 ? 0 : 1);
      this.times[0][at] += cpu[i];
      this.times[lane[i]][at] += cpu[i];
      this.times[lane[i]][bucket[i] * 3 + 2] += wait[i];
    }
    data.lanes.forEach(({ name, group, process }, i) => {
      const members = data.lanes.flatMap((other, j) => (other.process === process ? [j + 1] : []));
      if (members[0] === i + 1 && members.length > 1) this.addRow(group, members, true, state, update);
      this.addRow(members.length > 1 ? name : group, [i + 1], members.length === 1, state, update);
    });
    for (const canvas of [one("#overview"), one("#activity")]) this.listen(canvas, update);
    one("#overview").onkeydown = (event) => {
      const { first, last } = state();
      const stride = Math.ceil(this.count / 50) * ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0);
      const shift = Math.max(-first, Math.min(stride, this.count - last));
      if (event.key === "Escape") update({ first: 0, last: this.count });
      else if (stride && event.shiftKey) update({ last: Math.max(first + 1, Math.min(last + stride, this.count)) });
      else if (stride) update({ first: first + shift, last: last + shift });
    };
  }

  /** @param {string} title @param {number[]} lanes @param {boolean} isGroup @param {() => State} state @param {Update} update */
  addRow(title, lanes, isGroup, state, update) {
    const box = make("input", { type: "checkbox" });
    box.onchange = () => update({ lanes: [...state().lanes.filter((id) => !lanes.includes(id)), ...(box.checked ? lanes : [])] });
    one("#lanes").append(make("label", { className: isGroup ? "group" : "", title }, box, title));
    this.rows.push({ lanes, box });
  }

  /** @param {HTMLElement} canvas @param {Update} update */
  listen(canvas, update) {
    const { start, end } = this.data;
    const timeAt = (/** @type {number} */ x) => start + ((end - start) * x) / canvas.clientWidth;
    let anchor = NaN;
    canvas.onpointerdown = (event) => {
      anchor = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const x = event.offsetX;
      if (Math.abs(x - anchor) > 1) update(bucketRange(this.data, timeAt(Math.min(anchor, x)), timeAt(Math.max(anchor, x))));
      const lanes = canvas.id === "activity" ? this.rows[Math.floor(event.offsetY / LANE_HEIGHT)]?.lanes : [];
      showTip(event, this.describe(lanes?.length === 1 ? lanes[0] : 0, timeAt(x)));
    };
    canvas.onpointerup = canvas.onpointercancel = () => (anchor = NaN);
    canvas.onpointerleave = (event) => showTip(event);
    canvas.ondblclick = () => update({ first: 0, last: this.count });
  }

  /** @param {number} lane @param {number} time */
  describe(lane, time) {
    const { data } = this;
    const bucket = Math.floor((time - data.start) / data.step);
    if (bucket < 0 || bucket >= this.count) return "";
    const coverage = COVERAGES[Number((data.lanes[lane - 1] ?? data).coverage[bucket])];
    const work = this.times[lane][bucket * 3];
    const regions = data.regions.filter((region) => region.lane === lane && region.start <= time && time <= region.end);
    return [
      `${formatTime(time)}: ${lane ? `${formatShare(work, data.step)} at work` : `${(work / data.step).toFixed(1)} cores busy`}`,
      coverage && `The data here is ${coverage}.`,
      regions.map((region) => region.name).join(" › "),
    ].filter(Boolean).join("\n");
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {number} width @param {number} lane
   * @param {number} top @param {number} height @param {number} cores What fills the height
   */
  paintLane(pen, width, lane, top, height, cores) {
    const { data, count } = this;
    const bucketWidth = (width * data.step) / Math.max(data.end - data.start, 1);
    // A column holds several samples, or a busy thread would look striped.
    const joined = Math.ceil(Math.max(1 / bucketWidth, (4 * data.period) / data.step));
    const filled = new Float64Array(count);
    ACTIVITIES.forEach((activity, kind) => {
      pen.fillStyle = themeValue(activity);
      for (let first = 0; first < count; first += joined) {
        let sum = 0;
        for (let i = first; i < Math.min(first + joined, count); ++i) sum += this.times[lane][i * 3 + kind];
        const part = Math.min((height * sum) / (joined * data.step * cores), height - filled[first]);
        const x = Math.round(first * bucketWidth);
        if (part > 0) pen.fillRect(x, top + height - (filled[first] += part), Math.round((first + joined) * bucketWidth) - x, part);
      }
    });
    for (const run of (data.lanes[lane - 1] ?? data).coverage.matchAll(/([123])\1*/g)) {
      pen.fillStyle = coveragePattern(pen, COVERAGES[Number(run[1])]);
      pen.fillRect(run.index * bucketWidth, top, Math.max(run[0].length * bucketWidth, 3), height);
    }
  }

  paintOverview() {
    const { data, count } = this;
    const { pen, width } = freshCanvas(one("#overview"), OVERVIEW_HEIGHT);
    const busy = Array.from({ length: count }, (_, i) => (this.times[0][i * 3] + this.times[0][i * 3 + 1]) / data.step);
    const cores = Math.max(1, Math.round(busy.sort((a, b) => a - b)[Math.floor(count * 0.9)]), ...data.lanes.map((lane) => lane.cores));
    one("#cores").textContent = `Busy cores, 0 to ${cores}`;
    this.paintLane(pen, width, 0, AXIS_HEIGHT, OVERVIEW_HEIGHT - AXIS_HEIGHT - 4, cores);
    const length = Math.max(data.end - data.start, 1e3);
    const power = 10 ** Math.floor(Math.log10(length / 10));
    const tick = power * ([1, 2, 5].find((factor) => length / (power * factor) < 14) ?? 10);
    pen.fillStyle = themeValue("dim");
    for (let time = Math.ceil(data.start / tick) * tick; time < data.end; time += tick) {
      const x = Math.round(((time - data.start) / length) * width);
      pen.fillRect(x, 2, 1, AXIS_HEIGHT - 2);
      pen.fillText(`${time / 1e9} s`, x + 4, AXIS_HEIGHT / 2);
    }
  }

  paintActivity() {
    const { data } = this;
    const { pen, width } = freshCanvas(one("#activity"), Math.max(this.rows.length, 1) * LANE_HEIGHT);
    const scale = width / (data.end - data.start);
    this.rows.forEach(({ lanes }, row) => {
      if (lanes.length > 1) return;
      const top = row * LANE_HEIGHT;
      const regions = data.regions.filter((region) => region.lane === lanes[0]);
      this.paintLane(pen, width, lanes[0], top + (regions.length ? 11 : 2), LANE_HEIGHT - (regions.length ? 12 : 4), 1);
      pen.font = "10px system-ui, sans-serif";
      for (const { start, end, name } of regions) {
        pen.fillStyle = `hsl(${60 + 280 * scatter(name)} 55% ${themeValue("flame")})`;
        pen.fillRect((start - data.start) * scale, top + 1, Math.max((end - start) * scale - 1, 1), 10);
        pen.fillStyle = themeValue("text");
        writeWithin(pen, name, (start - data.start) * scale, top + 6, (end - start) * scale);
      }
    });
  }

  /** @param {State} state */
  show(state) {
    const canvases = /** @type {HTMLCanvasElement[]} */ ([one("#overview"), one("#activity")]);
    const key = `${canvases[0].clientWidth} ${devicePixelRatio} ${themeValue("card")}`;
    if (key !== this.pictures.key) {
      this.paintOverview();
      this.paintActivity();
      this.pictures = { key, canvases: canvases.map(({ width, height }) => make("canvas", { width, height })) };
      this.pictures.canvases.forEach((copy, i) => copy.getContext("2d")?.drawImage(canvases[i], 0, 0));
    }
    const { start, end } = this.data;
    for (const { lanes, box } of this.rows) box.checked = lanes.every((id) => state.lanes.includes(id));
    canvases.forEach((canvas, i) => {
      const height = canvas.clientHeight;
      const { pen, width } = freshCanvas(canvas, height);
      const [left, right] = [state.first, state.last].map((bucket) => (width * (secondsAt(this.data, bucket) * 1e9 - start)) / (end - start));
      pen.drawImage(this.pictures.canvases[i], 0, 0, width, height);
      pen.fillStyle = themeValue("card");
      pen.globalAlpha = 0.65;
      pen.fillRect(0, 0, left, height);
      pen.fillRect(right, 0, width, height);
      if (i === 0 || state.lanes.length === 0) return;
      this.rows.forEach(({ box }, row) => box.checked || pen.fillRect(left, row * LANE_HEIGHT, right - left, LANE_HEIGHT));
    });
  }
}
