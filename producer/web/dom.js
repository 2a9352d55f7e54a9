// Builds elements. Text only ever becomes a text node, so nothing a user typed can become markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes A function listens for the event of that name.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(dress(document.createElement(tag), attributes), ...children);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 */
export function dress(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  const shown = children.flat().filter((child) => child !== false && child != null);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : String(child))));
  return element;
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills an element again only if its data changed, so that polling does not take the focus away.
 * @param {Element} element
 * @param {unknown} data
 * @param {() => Child | Child[]} draw
 */
export function redraw(element, data, draw) {
  const json = JSON.stringify(data);
  if (drawnFrom.get(element) !== json) fill(element, draw());
  drawnFrom.set(element, json);
}

/** @param {string} title @param {(Child | Child[])[]} children */
export const card = (title, ...children) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);

/** @param {(Child | Child[])[]} children */
export const row = (...children) => h("div", { class: "row" }, ...children);

/** @param {(Child | Child[])[]} children */
export const stack = (...children) => h("div", { class: "stack" }, ...children);

/** @param {(Child | Child[])[]} children */
export const quiet = (...children) => h("p", { class: "quiet" }, ...children);

/** @param {string} state @param {string} text */
export const badge = (state, text = state) => h("span", { class: `badge ${state}` }, text);

/** @param {string} text @param {HTMLElement} input @param {string} [hint] */
export const labelled = (text, input, hint) => h("label", {}, text, input, hint && h("small", {}, hint));

/** @param {string[][]} choices Each a value, and its label if that differs. @param {Attributes} attributes */
export const select = (choices, attributes = {}) =>
  h(
    "select",
    attributes,
    choices.map(([value, label]) => h("option", { value }, label ?? value)),
  );

/** @param {string[]} headings @param {(Child | Child[])[][]} rows @param {string} ifEmpty */
export function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return quiet(ifEmpty);
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      headings.map((heading) => h("th", { scope: "col" }, heading)),
    ),
  );
  const body = h(
    "tbody",
    {},
    rows.map((cells) =>
      h(
        "tr",
        {},
        cells.map((cell, column) => h("td", { "data-heading": headings[column] }, cell)),
      ),
    ),
  );
  return h(
    "div",
    { class: "scroll" },
    h("table", { class: headings.length > 4 && headings[0] !== "#" && "folds" }, head, body),
  );
}

/** A place for what an action has to say. It runs one action at a time, so a double click is one click. */
export function reporter() {
  const element = h("p", { role: "status" });
  let isBusy = false;
  /** @param {string} text */
  const say = (text, isError = false) => dress(fill(element, text || null), { class: isError ? "error" : "" });
  /** @param {() => Promise<string | void>} action */
  const run =
    (action) =>
    async (/** @type {Event | undefined} */ event = undefined) => {
      event?.preventDefault();
      if (isBusy) return;
      const trigger = event instanceof SubmitEvent ? event.submitter : event?.currentTarget;
      const mark = () => trigger instanceof Element && trigger.setAttribute("aria-busy", String(isBusy));
      isBusy = true;
      mark();
      try {
        say((await action()) ?? "");
      } catch (error) {
        say(error instanceof Error ? error.message : String(error), true).scrollIntoView({ block: "nearest" });
      } finally {
        isBusy = false;
        mark();
      }
    };
  /** @param {string} text @param {() => Promise<string | void>} action */
  const button = (text, action, style = "") => h("button", { type: "button", class: style, click: run(action) }, text);
  return { element, say, run, button };
}

/** @param {number} millis */
export const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/**
 * Calls `update` now and then again and again, until `element` leaves the page. Returns a way to call it early.
 * @param {Element} element
 * @param {number} millis
 * @param {() => unknown} update
 */
export function poll(element, millis, update) {
  // A failure shows in the offline banner, and the next round tries again.
  const once = () =>
    Promise.resolve()
      .then(update)
      .then(() => {}, console.debug);
  void (async () => {
    do {
      if (!document.hidden) await once();
      await sleep(millis);
    } while (element.isConnected);
  })();
  return once;
}
