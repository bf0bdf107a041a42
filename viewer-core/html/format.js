// Text, elements and canvases. Names reach the page only as text nodes.

/** @param {number} nanos */
export function formatTime(nanos) {
  return Math.abs(nanos) < 1e8 ? `${(nanos / 1e6).toFixed(1)} ms` : `${(nanos / 1e9).toFixed(3)} s`;
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} selector */
export function all(selector) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll(selector))];
}

/** @param {string} selector */
export const one = (selector) => all(selector)[0];
/** @param {string} selector */
export const field = (selector) => /** @type {HTMLInputElement} */ (one(selector));

/** @param {string} name */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** A steady number from 0 to 1 for a name. @param {string} text */
export function hashFraction(text) {
  let hash = 0;
  for (let i = 0; i < text.length; ++i) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 0) / 2 ** 32;
}

/** Clears a canvas, and scales it to the screen's pixels. @param {HTMLElement} element @param {number} height */
export function freshCanvas(element, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (element);
  const scale = Math.min(devicePixelRatio, 16000 / height);
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  canvas.width = width * scale;
  canvas.height = height * scale;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(scale, scale);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return { context, width };
}

/**
 * Writes what fits of `text` into a box.
 * @param {CanvasRenderingContext2D} context @param {string} text @param {number} x @param {number} middle @param {number} width
 */
export function writeWithin(context, text, x, middle, width) {
  const room = Math.floor((width - 6) / 7);
  if (room >= 3) context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 3, middle, width - 6);
}

/** Without text it hides the tip. @param {MouseEvent} event @param {string} text */
export function showTip(event, text = "") {
  const tip = one("#tip");
  tip.hidden = !text;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - 430))}px`;
  tip.style.top = `${event.clientY + 16}px`;
}
