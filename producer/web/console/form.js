// Makes a form from a list of fields. It edits a copy of the settings in place, so whatever it has no
// field for, or the organizer does not touch, stays exactly as it was.

import { fill, h, labelled, row, select, stack } from "../dom.js";

/** @typedef {import("../types.js").Json} Json */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {keyof typeof CODECS | "check" | "choice" | "group" | "list"} type
 * @property {string} [hint]
 * @property {string | boolean} [usual] What the server takes if it is left out.
 * @property {boolean} [required]
 * @property {string[][]} [choices]
 * @property {Field[]} [fields] Of a group, which is present or not, or of a list's items.
 * @property {(item: Json) => string} [titleOf] Of a list's item.
 * @property {(item: Json | string) => Json} [expand] Turns an item's short form into an object.
 */

/** @param {string} text */
const lines = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

/** @param {string} text */
const toNumber = (text) => (/^-?\d+$/.test(text) ? Number(text) : text.toLowerCase());

/** How each type of value is shown, and read back. */
const CODECS = {
  text: { show: String, read: String },
  prose: { show: String, read: String },
  number: { show: String, read: toNumber },
  numbers: {
    show: (/** @type {number[]} */ list) => list.join(", "),
    read: (/** @type {string} */ text) =>
      text
        .split(/[\s,;%]+/)
        .filter(Boolean)
        .map(toNumber),
  },
  lines: { show: (/** @type {string[]} */ list) => list.join("\n"), read: lines },
  headers: {
    show: (/** @type {Json} */ headers) =>
      Object.entries(headers)
        .map((header) => header.join(": "))
        .join("\n"),
    read: (/** @type {string} */ text) =>
      Object.fromEntries(lines(text).map((line) => [line.split(":")[0].trim(), line.replace(/^[^:]*:?\s*/, "")])),
  },
  time: {
    show: (/** @type {string} */ at) =>
      new Date(Date.parse(at) - new Date(at).getTimezoneOffset() * 60000).toISOString().slice(0, 19),
    read: (/** @type {string} */ local) => new Date(local).toISOString(),
  },
};

/** @param {Field[]} fields @param {Json} value @param {string} path As the server names a field. @returns {HTMLElement} */
export function form(fields, value, path = "") {
  return h(
    "div",
    { class: "fields" },
    fields.map((field) => control(field, value, path + field.name)),
  );
}

/** @param {Field} field @param {Json} owner @param {string} path */
function control(field, owner, path) {
  const { name, label, type, hint, usual, required } = field;
  /** @param {unknown} value */
  const set = (value) => (value === undefined ? Reflect.deleteProperty(owner, name) : (owner[name] = value));
  /** @param {boolean} checked @param {(checked: boolean) => void} onChange */
  const checkbox = (checked, onChange) => {
    /** @type {HTMLInputElement} */
    const box = h("input", { type: "checkbox", name: path, checked, change: () => onChange(box.checked) });
    return h("label", { class: "check" }, box, label, hint && h("small", {}, hint));
  };
  if (type === "list") return list(field, owner, path);
  if (type === "check") return checkbox(owner[name] ?? usual ?? false, set);
  if (type === "group") {
    const [inner, kept] = [stack(), owner[name] ?? {}];
    const toggle = (/** @type {boolean} */ isOn) => fill(inner, isOn && form(field.fields ?? [], kept, `${path}.`));
    toggle(Boolean(owner[name]));
    const box = checkbox(Boolean(owner[name]), (isOn) => {
      set(isOn ? kept : undefined);
      toggle(isOn);
    });
    return h("div", { class: "wide stack" }, box, inner);
  }
  if (type === "choice") {
    const chooser = select(field.choices ?? [], { name: path, change: () => set(chooser.value) });
    chooser.value = owner[name] ?? chooser.value;
    return labelled(label, chooser, hint);
  }
  const isLong = type === "prose" || type === "lines" || type === "headers";
  /** @type {HTMLInputElement | HTMLTextAreaElement} */
  const input = h(isLong ? "textarea" : "input", {
    name: path,
    required,
    placeholder: usual,
    ...(type === "time" && { type: "datetime-local", step: 1 }),
    input: () => set(input.value.trim() === "" ? undefined : CODECS[type].read(input.value.trim())),
  });
  input.value = owner[name] == null ? "" : CODECS[type].show(owner[name]);
  return Object.assign(labelled(label, input, hint), { className: type === "prose" ? "wide" : "" });
}

/** Items are drawn when opened, since there may be thousands. @param {Field} field @param {Json} owner @param {string} path */
function list({ name, label, hint, fields = [], titleOf, expand }, owner, path) {
  const items = stack();
  /** @param {number} index @param {boolean} open */
  const entry = (index, open) => {
    const title = h(
      "summary",
      {},
      titleOf?.(expand?.(owner[name][index]) ?? owner[name][index]) || `${label} ${index + 1}`,
    );
    const details = h("details", { open, toggle: () => drawBody() }, title);
    const drawBody = () => {
      if (details.childElementCount > 1) return;
      const item = (owner[name][index] = expand?.(owner[name][index]) ?? owner[name][index]);
      const remove = () => {
        owner[name].splice(index, 1);
        draw();
      };
      details.append(
        stack(
          form(fields, item, `${path}[${index}].`),
          row(h("button", { type: "button", class: "danger", click: remove }, "Remove")),
        ),
      );
      details.addEventListener("input", () => fill(title, titleOf?.(item) || `${label} ${index + 1}`));
    };
    if (open) drawBody();
    return details;
  };
  const draw = () =>
    fill(
      items,
      (owner[name] ?? []).map((/** @type {Json} */ _, /** @type {number} */ index) => entry(index, false)),
    );
  const add = () => items.append(entry((owner[name] ??= []).push({}) - 1, true));
  draw();
  return h(
    "div",
    { class: "wide stack" },
    hint && h("small", {}, hint),
    items,
    row(h("button", { type: "button", click: add }, `Add ${label.toLowerCase()}`)),
  );
}
