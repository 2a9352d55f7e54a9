// A line chart that stretches with the page while its labels keep their size.

import { dress, fill, h, stack } from "./dom.js";

const COLOURS = [
  "#12966b",
  "#d9822b",
  "#3b7dd8",
  "#c2448f",
  "#8a63d2",
  "#1ba3b5",
  "#b5a01b",
  "#d4503e",
  "#6b8e23",
  "#7d8790",
];

/** @param {string} tag @param {import("./dom.js").Attributes} attributes @param {import("./dom.js").Child[]} children */
const svg = (tag, attributes, ...children) =>
  fill(dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), ...children);

/** The next of 1, 2, 5, 10, 20 and so on. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

/**
 * @param {string} label
 * @param {{name: string, points: number[][]}[]} lines Points are a time in milliseconds and a value.
 * @param {number} from @param {number} to
 */
export function chart(label, lines, from, to) {
  const values = lines.flatMap((line) => line.points.map(([, value]) => value));
  const [top, bottom] = [roundUp(Math.max(1, ...values)), Math.min(0, ...values)];
  const plotted = lines.map(({ points }, index) => {
    const scaled = points.map(
      ([at, value]) => `${(100 * (at - from)) / Math.max(1, to - from)},${(100 * (top - value)) / (top - bottom)}`,
    );
    return svg("polyline", { points: scaled.join(" "), stroke: COLOURS[index] });
  });
  const levels = [top, (top + bottom) / 2, bottom].flatMap((value, index) => {
    const y = `${10 + 38 * index}%`;
    return [svg("line", { x1: 0, x2: "100%", y1: y, y2: y }), svg("text", { y, dy: -3 }, value.toLocaleString())];
  });
  const clock = (/** @type {number} */ at) =>
    new Date(at).toLocaleString(undefined, to - from > 86400e3 ? { dateStyle: "short" } : { timeStyle: "medium" });
  const picture = svg(
    "svg",
    { class: lines.length > 1 ? "chart tall" : "chart", role: "img", "aria-label": label },
    ...levels,
    svg(
      "svg",
      { y: "10%", height: "76%", viewBox: "0 0 100 100", preserveAspectRatio: "none", overflow: "visible" },
      ...plotted,
    ),
    svg("text", { y: "99%" }, clock(from)),
    svg("text", { x: "100%", y: "99%", "text-anchor": "end" }, clock(to)),
  );
  const keys = lines.map(({ name }, index) => {
    const swatch = h("i");
    swatch.style.background = COLOURS[index];
    return name && h("span", { class: "key" }, swatch, name);
  });
  return stack(picture, keys.some(Boolean) && h("div", {}, keys));
}
