// The page behind a personal link, and a public resource's page.

import { get, now, pathOf, persistently, Problem, session } from "../api.js";
import { card, fill, h, poll, quiet, redraw, reporter, stack } from "../dom.js";
import { count, countdown, phaseBadges, phaseOf, time } from "../words.js";
import { contestView } from "./contest.js";
import { saleView } from "./sale.js";
import { id, listen, me, resume, send } from "./session.js";

/** @typedef {import("../types.js").Resource} Resource */

/**
 * @typedef {object} View
 * @property {import("../dom.js").Child[]} elements
 * @property {(canSend: boolean) => void} draw Called often; it changes only what differs.
 * @property {() => unknown} [reload]
 * @property {(message: import("../types.js").Json) => void} [hear]
 */

const main = h("main");
document.body.append(main);
addEventListener("hashchange", () => location.reload());

/** @param {string} why */
const refuse = (why) => fill(main, card("This page cannot be shown", quiet(why)));
session.onUnauthorized = () =>
  refuse(
    me ? "The link has expired, or is not whole. Ask the organizer for a new one." : "Open it with your personal link.",
  );

/** @param {Resource} resource @returns {View} */
function counterView(resource) {
  const [value, status] = [h("p", { class: "big" }), reporter()];
  const add = status.button(
    "Add one",
    async () => void (resource.value = (await send(["additions"], {}, status.say)).value),
    "primary",
  );
  void status.run(async () => void (await resume(status.say)))();
  const draw = (/** @type {boolean} */ canSend) => {
    redraw(value, resource.value, () => count(resource.value));
    add.disabled = !canSend;
  };
  return { elements: [card("So far", value, me && add, status.element)], draw };
}

/** @param {Resource} resource Kept up to date in place. */
function show(resource) {
  const view = { stock: saleView, seats: saleView, counter: counterView, contest: contestView }[resource.kind](
    resource,
  );
  const [heading, clock] = [stack(), h("p", { class: "big", role: "timer" })];
  const waiting = card("Opens in", clock);
  fill(main, heading, waiting, view.elements);

  poll(main, 200, () => {
    const phase = phaseOf(resource, now());
    document.title = resource.title ?? id;
    redraw(heading, [document.title, phase, resource.closes_at, resource.freeze_at], () => [
      h("h1", {}, document.title),
      quiet(
        phaseBadges(resource, now()),
        me && ` ${me.sub}`,
        me?.team && ` · ${me.team}`,
        resource.closes_at && phase !== "closed" && [" · closes ", time(resource.closes_at)],
      ),
    ]);
    waiting.hidden = phase !== "waiting";
    if (phase === "waiting") fill(clock, countdown(Date.parse(resource.opens_at ?? "") - now()));
    view.draw(phase === "open" && Boolean(me && resource.open_to_users));
  });
  // The stream has counts, but not settings.
  poll(main, 10_000, async () =>
    Object.assign(resource, { opens_at: undefined, closes_at: undefined, freeze_at: undefined }, await get(pathOf(id))),
  );
  void listen(
    () => view.reload?.(),
    (message) => {
      if (message.type === "counts") Object.assign(resource, message.data);
      view.hear?.(message);
    },
  );
}

await persistently(() => get(pathOf(id))).then(show, (error) => {
  if (!(error instanceof Problem)) throw error;
  if (error.status !== 401)
    refuse(
      error.status === 404
        ? "This event does not exist any more."
        : "This link is not for this event, or the event is not open to participants.",
    );
});
