// The seat map. A large hall is shown a part at a time, under a picture of the whole.

import { get, pathOf, withQuery } from "./api.js";
import { dress, fill, h, labelled, poll, quiet, select, stack } from "./dom.js";
import { count } from "./words.js";

/** @typedef {import("./types.js").Seat} Seat */
/** @typedef {import("./types.js").SeatRow} SeatRow */
/** @typedef {{first: number, length: number, rows: SeatRow[]}} Part */

const SEATS_PER_PART = 1000;
const LONGEST_DRAWN_ROW = 100;
/** @type {Record<string, Seat["state"]>} */
const STATES = { a: "available", h: "held", c: "confirmed", b: "blocked" };

/** @param {SeatRow[]} rows */
function partsOf(rows) {
  /** @type {Part[]} */
  const parts = [{ first: 0, length: 0, rows: [] }];
  for (const row of rows) {
    for (let start = 0; start < row.states.length; start += LONGEST_DRAWN_ROW) {
      const [states, last] = [row.states.slice(start, start + LONGEST_DRAWN_ROW), parts[parts.length - 1]];
      if (last.length + states.length > SEATS_PER_PART)
        parts.push({ first: last.first + last.length, length: 0, rows: [] });
      parts[parts.length - 1].rows.push({ ...row, states });
      parts[parts.length - 1].length += states.length;
    }
  }
  return parts;
}

/** @param {Part} part */
function describe({ rows, first, length }) {
  const name = (/** @type {SeatRow} */ { section, row }) => [section, row && `row ${row}`].filter(Boolean).join(" ");
  const free = rows.reduce((sum, { states }) => sum + states.replace(/[^a]/g, "").length, 0);
  const span = name(rows[0])
    ? `${name(rows[0])} to ${name(rows[rows.length - 1])}`
    : `Seats ${first + 1} to ${first + length}`;
  return `${span} (${count(free)} free)`;
}

/** A pixel for each seat. @param {HTMLCanvasElement} canvas @param {SeatRow[]} rows @param {Element} legend */
function paint(canvas, rows, legend) {
  const states = rows.map((row) => row.states).join("");
  canvas.width = Math.ceil(Math.sqrt(states.length * 6));
  canvas.height = Math.ceil(states.length / canvas.width);
  const context = canvas.getContext("2d");
  for (const [letter, state] of context ? Object.entries(STATES) : []) {
    const swatch = legend.querySelector(`[data-state=${state}]`);
    if (!context || !swatch) continue;
    context.fillStyle = getComputedStyle(swatch).backgroundColor;
    for (let seat = states.indexOf(letter); seat >= 0; seat = states.indexOf(letter, seat + 1)) {
      context.fillRect(seat % canvas.width, Math.floor(seat / canvas.width), 1, 1);
    }
  }
}

/**
 * @param {string} id
 * @param {object} how
 * @param {string[][]} how.legend States, each with its words.
 * @param {(seat: Seat) => boolean} how.canPick
 * @param {(seat: Seat) => boolean} how.isPicked
 * @param {(seat: Seat) => void} how.onPick
 */
export function seatMap(id, { legend: keys, canPick, isPicked, onPick }) {
  const legend = h(
    "div",
    {},
    keys.map(([state, words]) => h("span", { class: "key" }, h("i", { "data-state": state }), words)),
  );
  const [canvas, chooser] = [
    h("canvas", { role: "img", "aria-label": "The whole hall" }),
    select([], { change: () => refresh() }),
  ];
  const overview = dress(stack(canvas, labelled("Part of the hall", chooser)), { hidden: true });
  const hall = h("div", { class: "hall", role: "group", "aria-label": "Seats", keydown: moveFocus });
  const element = stack(overview, hall, legend);
  /** @type {{seat: Seat, button: HTMLButtonElement}[]} */
  let shown = [];

  function mark() {
    for (const { seat, button } of shown) {
      dress(button, {
        "data-state": seat.state,
        "aria-pressed": String(isPicked(seat)),
        "aria-label": `${seat.id}, ${seat.state}`,
      });
      button.disabled = !canPick(seat) && !isPicked(seat);
    }
    // One stop for Tab; the arrow keys do the rest.
    const usable = shown.map(({ button }) => button).filter((button) => !button.disabled);
    const stop = usable.find((button) => button === document.activeElement) ?? usable[0];
    for (const button of usable) button.tabIndex = button === stop ? 0 : -1;
  }

  /** @param {Event} event */
  function moveFocus(event) {
    if (!(event instanceof KeyboardEvent && event.target instanceof HTMLButtonElement)) return;
    const rowLength = event.target.parentElement?.querySelectorAll("button").length ?? 1;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -rowLength, ArrowDown: rowLength }[event.key];
    if (!step) return;
    event.preventDefault();
    let index = shown.findIndex(({ button }) => button === event.target) + step;
    while (shown[index]?.button.disabled) index += Math.sign(step);
    shown[index]?.button.focus();
    mark();
  }

  /** @param {Part} part @param {Seat[]} seats */
  function build(part, seats) {
    shown = seats.map((seat, index) => {
      const pick = () => {
        onPick(shown[index].seat);
        mark();
      };
      return {
        seat,
        button: h(
          "button",
          { type: "button", class: "seat", title: seat.id, click: pick },
          /\d{1,3}$/.exec(seat.id)?.[0],
        ),
      };
    });
    const buttons = shown.map(({ button }) => button);
    const rows = part.rows.flatMap(({ section, row, states }, index) => [
      section !== part.rows[index - 1]?.section && h("h3", {}, section),
      h("div", { class: "seat-row" }, h("small", {}, row), buttons.splice(0, states.length), h("small")),
    ]);
    fill(hall, rows.length > 0 ? rows : quiet("There are no seats yet."));
    hall.scrollLeft = (hall.scrollWidth - hall.clientWidth) / 2;
  }

  const refresh = poll(element, 2500, async () => {
    const { rows } = await get(pathOf(id, "seat-map"));
    const parts = partsOf(rows);
    overview.hidden = parts.length === 1;
    if (!overview.hidden) {
      paint(canvas, rows, legend);
      chooser.length = parts.length;
      parts.forEach((part, index) => fill(chooser.options[index], describe(part)));
    }
    const part = parts[chooser.selectedIndex] ?? parts[0];
    /** @type {{items: Seat[]}} */
    const { items } = await get(withQuery(pathOf(id, "seats"), { after: part.first, limit: part.length || 1 }));
    const isSamePart =
      items.length > 0 &&
      items.length === shown.length &&
      items.every((seat, index) => seat.id === shown[index].seat.id);
    if (isSamePart) items.forEach((seat, index) => (shown[index].seat = seat));
    else build(part, items);
    mark();
  });
  return { element, refresh };
}
