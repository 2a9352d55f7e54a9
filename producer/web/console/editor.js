// Creating and editing a resource.

import { call, pathOf, Problem, Rejection, request } from "../api.js";
import { card, h, labelled, quiet, reporter, row } from "../dom.js";
import { KINDS } from "../words.js";
import { GENERAL, OF_KIND, WEBHOOKS } from "./fields.js";
import { form } from "./form.js";

/** @typedef {import("../types.js").Json} Json */

/** The merge patch from one object to another. @param {Json} before @param {Json} after @returns {Json} */
function patchOf(before, after) {
  const isObject = (/** @type {unknown} */ value) => value instanceof Object && !Array.isArray(value);
  const changed = Object.keys({ ...before, ...after }).filter(
    (name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]),
  );
  return Object.fromEntries(
    changed.map((name) => [
      name,
      isObject(before[name]) && isObject(after[name]) ? patchOf(before[name], after[name]) : (after[name] ?? null),
    ]),
  );
}

/** @param {boolean} exists @param {string} name The resource's id, or a new one's kind. */
export async function editor(exists, name) {
  const stored = exists ? await call("GET", pathOf(name, "settings")) : null;
  /** @type {Json} */
  const before = stored
    ? { ...(await stored.json()), seats: undefined }
    : { kind: name, ...(name === "seats" && { seats: [] }) };
  const [settings, status] = [structuredClone(before), reporter()];
  const id = h("input", { name: "id", required: true, pattern: "[A-Za-z0-9._:\\-]{1,128}", autofocus: true });

  async function save(force = false) {
    try {
      if (stored)
        await request("PATCH", `${pathOf(name)}?force=${force}`, patchOf(before, settings), {
          "If-Match": stored.headers.get("ETag") ?? "",
        });
      else await request("PUT", pathOf(id.value), settings, { "If-None-Match": "*" });
    } catch (error) {
      if (
        error instanceof Rejection &&
        error.answer.challenges &&
        confirm(`${error.message} Their solves will no longer count. Go on?`)
      )
        return save(true);
      if (!(error instanceof Problem)) throw error;
      for (const input of element.querySelectorAll("[name]"))
        input.setAttribute("aria-invalid", String(input.getAttribute("name") === error.field));
      if (error.status !== 412) throw error;
      throw new Error(
        stored ? "The settings were changed elsewhere meanwhile. Reload the page to see them." : "That id is taken.",
        { cause: error },
      );
    }
    location.hash = `#/resource/${exists ? name : id.value}`;
  }

  const general = form(GENERAL, settings);
  if (!exists) general.prepend(labelled("Id", id, "For addresses, such as spring-gig"));
  const kind = KINDS[/** @type {keyof typeof KINDS} */ (before.kind)];
  const element = h(
    "form",
    { submit: status.run(save) },
    card("General", general),
    card(
      kind,
      form(OF_KIND[before.kind], settings),
      before.kind === "seats" && quiet("Seats are uploaded on the event's own page."),
    ),
    card("Webhooks", form([WEBHOOKS], settings)),
    status.element,
    row(
      h("button", { class: "primary" }, exists ? "Save" : "Create"),
      h("a", { class: "button", href: exists ? `#/resource/${name}` : "#/" }, "Back"),
    ),
  );
  return h(
    "main",
    { class: "narrow" },
    h("h1", {}, exists ? `Settings of ${before.title ?? name}` : `New: ${kind.toLowerCase()}`),
    element,
  );
}
