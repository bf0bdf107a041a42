// The timeline: busy cores, and each thread's activity. It chooses the time range and the threads.
import { formatShare, formatTime, freshCanvas, make, one, hashFraction, showTip, themeValue, writeWithin } from "./format.js";
import { bucketRange, secondsAt } from "./state.js";

/**
 * @import { Data } from "./data.js"
 * @import { State, Update } from "./state.js"
 */

const LANE_HEIGHT = 18;
const AXIS_HEIGHT = 16;
const OVERVIEW_HEIGHT = 60;
const ACTIVITIES = ["work", "spin", "wait"];
const [WORK, SPIN, WAIT] = ACTIVITIES.keys();
const COVERAGES = ["", "thinned", "paused", "lost"];

/** The place of a time in a lane's array. @param {number} bucket @param {number} activity */
const slotOf = (bucket, activity) => bucket * ACTIVITIES.length + activity;

/** Dots for thinned data, lines for a pause, and hatching for a loss. @param {CanvasRenderingContext2D} context @param {string} kind */
function coveragePattern(context, kind) {
  const tile = make("canvas", { width: 6, height: 6 });
  const dots = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  dots.fillStyle = themeValue(kind);
  if (kind === "lost") {
    // A diagonal, two pixels wide
    for (let x = 0; x < 6; ++x) {
      dots.fillRect(x, 5 - x, 1, 1);
      dots.fillRect((x + 1) % 6, 5 - x, 1, 1);
    }
  } else if (kind === "paused") dots.fillRect(0, 0, 6, 1);
  else dots.fillRect(0, 0, 2, 2);
  return context.createPattern(tile, "repeat") ?? "";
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
    this.times = Array.from({ length: data.lanes.length + 1 }, () => new Float64Array(this.count * ACTIVITIES.length));
    const { bucket, lane, busy, cpu, wait } = data.cells;
    for (let i = 0; i < bucket.length; ++i) {
      if (lane[i] === 0) continue;
      const at = slotOf(bucket[i], busy[i] > 0 ? WORK : SPIN);
      this.times[0][at] += cpu[i];
      this.times[lane[i]][at] += cpu[i];
      this.times[lane[i]][slotOf(bucket[i], WAIT)] += wait[i];
    }
    data.lanes.forEach(({ name, group, process }, i) => {
      const members = data.lanes.flatMap((other, j) => (other.process === process ? [j + 1] : []));
      if (members.length === 1) {
        this.addRow(group, members, true, state, update);
        return;
      }
      // A process with several threads gets a heading, above its first.
      if (members[0] === i + 1) this.addRow(group, members, true, state, update);
      this.addRow(name, [i + 1], false, state, update);
    });
    for (const canvas of [one("#overview"), one("#activity")]) this.listen(canvas, update);
    one("#overview").onkeydown = (event) => this.takeKey(event, state(), update);
  }

  /** Arrows move the range, or with Shift its end. @param {KeyboardEvent} event @param {State} state @param {Update} update */
  takeKey(event, { first, last }, update) {
    if (event.key === "Escape") update({ first: 0, last: this.count });
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    const stride = direction * Math.ceil(this.count / 50);
    if (event.shiftKey) {
      update({ last: Math.max(first + 1, Math.min(last + stride, this.count)) });
    } else {
      const shift = Math.max(-first, Math.min(stride, this.count - last));
      update({ first: first + shift, last: last + shift });
    }
  }

  /** Lane 0 has the worst of all lanes. @param {number} lane */
  coverageOf(lane) {
    return lane === 0 ? this.data.coverage : this.data.lanes[lane - 1].coverage;
  }

  /** @param {string} title @param {number[]} lanes @param {boolean} isGroup @param {() => State} state @param {Update} update */
  addRow(title, lanes, isGroup, state, update) {
    const box = make("input", { type: "checkbox" });
    box.onchange = () => {
      const others = state().lanes.filter((id) => !lanes.includes(id));
      update({ lanes: box.checked ? [...others, ...lanes] : others });
    };
    one("#lanes").append(make("label", { className: isGroup ? "group" : "", title }, box, title));
    this.rows.push({ lanes, box });
  }

  /** @param {HTMLElement} canvas @param {Update} update */
  listen(canvas, update) {
    const { start, end } = this.data;
    const timeAt = (/** @type {number} */ x) => start + ((end - start) * x) / canvas.clientWidth;
    // Where the drag began; NaN without one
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
    const coverage = COVERAGES[Number(this.coverageOf(lane)[bucket])];
    const work = this.times[lane][slotOf(bucket, WORK)];
    const regions = data.regions.filter((region) => region.lane === lane && region.start <= time && time <= region.end);
    const activity = lane ? `${formatShare(work, data.step)} at work` : `${(work / data.step).toFixed(1)} cores busy`;
    const lines = [`${formatTime(time)}: ${activity}`];
    if (coverage) lines.push(`The data here is ${coverage}.`);
    const regionPath = regions.map((region) => region.name).join(" › ");
    if (regionPath) lines.push(regionPath);
    return lines.join("\n");
  }

  /**
   * @param {CanvasRenderingContext2D} context @param {number} width @param {number} lane
   * @param {number} top @param {number} height @param {number} cores What fills the height
   */
  paintLane(context, width, lane, top, height, cores) {
    const { data, count } = this;
    const bucketWidth = (width * data.step) / Math.max(data.end - data.start, 1);
    // A column holds several samples, or a busy thread would look striped.
    const joined = Math.ceil(Math.max(1 / bucketWidth, (4 * data.period) / data.step));
    const filled = new Float64Array(count);
    ACTIVITIES.forEach((activity, kind) => {
      context.fillStyle = themeValue(activity);
      for (let first = 0; first < count; first += joined) {
        let sum = 0;
        for (let i = first; i < Math.min(first + joined, count); ++i) sum += this.times[lane][slotOf(i, kind)];
        const part = Math.min((height * sum) / (joined * data.step * cores), height - filled[first]);
        if (part <= 0) continue;
        const left = Math.round(first * bucketWidth);
        const right = Math.round((first + joined) * bucketWidth);
        filled[first] += part;
        context.fillRect(left, top + height - filled[first], right - left, part);
      }
    });
    // Each run of one digit other than 0 is a gap.
    for (const run of this.coverageOf(lane).matchAll(/([123])\1*/g)) {
      context.fillStyle = coveragePattern(context, COVERAGES[Number(run[1])]);
      context.fillRect(run.index * bucketWidth, top, Math.max(run[0].length * bucketWidth, 3), height);
    }
  }

  paintOverview() {
    const { data, count } = this;
    const { context, width } = freshCanvas(one("#overview"), OVERVIEW_HEIGHT);
    const allLanes = this.times[0];
    const busy = Array.from({ length: count }, (_, i) => (allLanes[slotOf(i, WORK)] + allLanes[slotOf(i, SPIN)]) / data.step);
    busy.sort((a, b) => a - b);
    const percentile90 = busy[Math.floor(count * 0.9)];
    const cores = Math.max(1, Math.round(percentile90), ...data.lanes.map((lane) => lane.cores));
    one("#cores").textContent = `Busy cores, 0 to ${cores}`;
    this.paintLane(context, width, 0, AXIS_HEIGHT, OVERVIEW_HEIGHT - AXIS_HEIGHT - 4, cores);
    const length = Math.max(data.end - data.start, 1e3);
    const power = 10 ** Math.floor(Math.log10(length / 10));
    const tick = power * ([1, 2, 5].find((factor) => length / (power * factor) < 14) ?? 10);
    context.fillStyle = themeValue("dim");
    for (let time = Math.ceil(data.start / tick) * tick; time < data.end; time += tick) {
      const x = Math.round(((time - data.start) / length) * width);
      context.fillRect(x, 2, 1, AXIS_HEIGHT - 2);
      context.fillText(`${time / 1e9} s`, x + 4, AXIS_HEIGHT / 2);
    }
  }

  paintActivity() {
    const { data } = this;
    const { context, width } = freshCanvas(one("#activity"), Math.max(this.rows.length, 1) * LANE_HEIGHT);
    const scale = width / (data.end - data.start);
    this.rows.forEach(({ lanes }, row) => {
      if (lanes.length > 1) return;
      const top = row * LANE_HEIGHT;
      const regions = data.regions.filter((region) => region.lane === lanes[0]);
      // Regions take the upper part of the row.
      const [above, below] = regions.length > 0 ? [11, 1] : [2, 2];
      this.paintLane(context, width, lanes[0], top + above, LANE_HEIGHT - above - below, 1);
      context.font = "10px system-ui, sans-serif";
      for (const { start, end, name } of regions) {
        const left = (start - data.start) * scale;
        const length = (end - start) * scale;
        context.fillStyle = `hsl(${60 + 280 * hashFraction(name)} 55% ${themeValue("flame")})`;
        context.fillRect(left, top + 1, Math.max(length - 1, 1), 10);
        context.fillStyle = themeValue("text");
        writeWithin(context, name, left, top + 6, length);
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
      const { context, width } = freshCanvas(canvas, height);
      const xOf = (/** @type {number} */ bucket) => (width * (secondsAt(this.data, bucket) * 1e9 - start)) / (end - start);
      const left = xOf(state.first);
      const right = xOf(state.last);
      context.drawImage(this.pictures.canvases[i], 0, 0, width, height);
      // A veil covers what is not selected.
      context.fillStyle = themeValue("card");
      context.globalAlpha = 0.65;
      context.fillRect(0, 0, left, height);
      context.fillRect(right, 0, width, height);
      if (i === 0 || state.lanes.length === 0) return;
      this.rows.forEach(({ box }, row) => {
        if (!box.checked) context.fillRect(left, row * LANE_HEIGHT, right - left, LANE_HEIGHT);
      });
    });
  }
}
