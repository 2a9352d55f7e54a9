// Challenges with their flag forms, and the scoreboard.

import { getAll, pathOf } from "../api.js";
import { badge, card, h, labelled, poll, quiet, redraw, reporter, row, stack } from "../dom.js";
import { scoreboard } from "../scoreboard.js";
import { count } from "../words.js";
import { id, me, resume, send } from "./session.js";

/** @typedef {import("../types.js").Challenge} Challenge */

/** @param {import("../types.js").Answer | null} answer */
function praise(answer) {
  if (!answer?.solve) return "";
  const { first_blood, points } = answer.solve;
  return `Correct!${first_blood ? " First blood!" : ""}${points === undefined ? "" : ` ${count(points)} points.`}`;
}

/** Made once and then updated, so that a half-typed flag survives. @param {string} challenge @param {() => unknown} onSolved */
function challengeBox(challenge, onSolved) {
  const [summary, about, status] = [h("summary"), stack(), reporter()];
  const flag = h("input", { required: true, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
  const submit = status.run(async () => {
    const answer = await send(["flags"], { challenge, flag: flag.value }, status.say);
    await onSolved();
    return praise(answer);
  });
  const form = h("form", { submit }, row(labelled("Flag", flag), h("button", { class: "primary" }, "Submit")));
  /** @param {Challenge} now */
  const update = (now) => {
    const state = now.solved ? "solved" : now.locked ? "locked" : now.paused ? "paused" : "";
    redraw(summary, now, () => [
      h("b", {}, now.title ?? now.id),
      " ",
      h("small", {}, [now.category, `${count(now.value)} points`].filter(Boolean).join(" · ")),
      " ",
      state && badge(state),
    ]);
    redraw(about, now, () => [
      now.description && h("p", { class: "lines" }, now.description),
      now.locked && quiet(`Solve first: ${now.requires.join(", ")}`),
      quiet(`Solves: ${count(now.solves)}`, now.first_blood && ` · first blood: ${now.first_blood}`),
    ]);
    form.hidden = !me || state !== "";
  };
  return { element: h("details", {}, summary, stack(about, form, status.element)), update };
}

/** @returns {import("./main.js").View} */
export function contestView() {
  const [list, board, status] = [stack(), scoreboard(id), reporter()];
  /** @type {Map<string, ReturnType<typeof challengeBox>>} */
  const boxes = new Map();
  const refresh = poll(list, 5000, async () => {
    /** @type {Challenge[]} */
    const challenges = await getAll(pathOf(id, "challenges"));
    const elements = challenges.map((challenge) => {
      const box =
        boxes.get(challenge.id) ?? challengeBox(challenge.id, () => Promise.all([refresh(), board.refresh()]));
      boxes.set(challenge.id, box);
      box.update(challenge);
      return box.element;
    });
    redraw(
      list,
      challenges.map((challenge) => challenge.id),
      () => (elements.length > 0 ? elements : quiet("No challenge is open yet.")),
    );
  });
  void status.run(async () => praise(await resume(status.say)))();
  const fields = h("fieldset", {}, list);
  const elements = [card("Challenges", status.element, fields), board.element];
  return { elements: me ? elements : elements.reverse(), draw: (canSend) => (fields.disabled = !canSend) };
}
