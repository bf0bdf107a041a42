// The view's state, which lives in the URL's fragment.

/**
 * @import { Data, Metric } from "./data.js"
 *
 * @typedef {object} State
 * @property {Metric} metric
 * @property {number} first The chosen buckets, up to but without `last`
 * @property {number} last
 * @property {number[]} lanes Those picked; none for all
 * @property {string} view down, up or diff
 * @property {number[]} zoom Name ids, from the flame graph's root
 * @property {string} search
 * @property {string} by function or module
 * @property {string} sort A column, after "-" to reverse it
 * @property {number} row The name id whose callers are shown, or 0
 * @property {string} theme light or dark; empty for the system's
 *
 * @typedef {(changes: Partial<State>) => void} Update
 */

/** The nearest range of whole buckets. @param {Data} data @param {number} from @param {number} to In nanoseconds */
export function bucketRange(data, from, to) {
  const count = data.elapsed.length;
  const bucket = (/** @type {number} */ time) => Math.round((time - data.start) / data.step);
  const first = Math.max(0, Math.min(bucket(from) || 0, count - 1));
  return { first, last: to < data.end ? Math.max(first + 1, bucket(to)) : count };
}

/** @param {Data} data @param {number} bucket */
export const secondsAt = (data, bucket) => Math.min(data.start + bucket * data.step, data.end) / 1e9;

/** What makes no sense gets its default. @param {Data} data @param {string} fragment @returns {State} */
export function readState(data, fragment) {
  const values = new URLSearchParams(fragment.slice(1));
  // The first choice is the default.
  /** @type {<T extends string>(key: string, ...choices: T[]) => T} */
  const choice = (key, ...choices) => choices.find((value) => value === values.get(key)) ?? choices[0];
  const numbers = (/** @type {string} */ key) => (values.get(key)?.split(".") ?? []).map(Number).filter((id) => id > 0);
  return {
    metric: choice("metric", data.metric, "cpu", "wall", data.waits ? "wait" : "cpu"),
    ...bucketRange(data, Number(values.get("from")) * 1e9, Number(values.get("to") ?? Infinity) * 1e9),
    lanes: numbers("lanes").filter((lane) => data.lanes[lane - 1]),
    view: choice("view", "down", "up", data.diff ? "diff" : "down"),
    zoom: numbers("zoom"),
    search: values.get("search") ?? "",
    by: choice("by", "function", "module"),
    sort: choice("sort", ...["self", "total", "name", "module"].flatMap((column) => [column, `-${column}`])),
    row: numbers("row").find((id) => data.tree.names[id]) ?? 0,
    theme: choice("theme", "", "light", "dark"),
  };
}

/** Only what differs from the defaults. @param {Data} data @param {State} state */
export function fragmentOf(data, state) {
  /** @param {State} state @returns {string[][]} Keys and values, always in the same order */
  const spelled = ({ first, last, ...rest }) => {
    const values = { from: secondsAt(data, first), to: secondsAt(data, last), ...rest };
    return Object.entries(values).map(([key, value]) => [key, Array.isArray(value) ? value.join(".") : String(value)]);
  };
  const defaults = spelled(readState(data, ""));
  const changed = spelled(state).filter(([, value], i) => value !== defaults[i][1]);
  return `#${new URLSearchParams(changed)}`;
}
