// The settings of each kind, as a form shows them.

import { ZONE } from "../words.js";

/** @typedef {import("./form.js").Field} Field */

/** @param {Field["type"]} type @returns {(name: string, label: string, more?: Partial<Field>) => Field} */
const of = (type) => (name, label, more) => ({ name, label, type, ...more });
const [text, prose, number, numbers, lines] = [of("text"), of("prose"), of("number"), of("numbers"), of("lines")];
const [check, choice, group, list] = [of("check"), of("choice"), of("group"), of("list")];
/** @param {string} name @param {string} label */
const time = (name, label) => of("time")(name, label, { hint: `In ${ZONE} time` });

const WINDOW = [time("opens_at", "Opens"), time("closes_at", "Closes")];
const PRICE = number("price", "Price", { hint: "In the smallest unit: 4500 is 45.00" });

export const GENERAL = [
  text("title", "Title"),
  ...WINDOW,
  check("open_to_users", "Open to participants", { hint: "With personal links or user tokens" }),
  check("public", "Public", { hint: "Anyone may see counts and scores" }),
  check("paused", "Paused"),
];

export const WEBHOOKS = list("webhooks", "Webhook", {
  hint: "Tell another system, Discord or Slack what happens.",
  titleOf: (webhook) => webhook.url,
  fields: [
    text("url", "Address", { required: true }),
    choice("format", "Format", {
      choices: [
        ["json", "JSON"],
        ["discord", "Discord"],
        ["slack", "Slack"],
      ],
    }),
    text("secret", "Signing secret", { hint: "whsec_ and base64" }),
    lines("events", "Events", { usual: "all", hint: "One a line, such as first_blood or claim.confirmed" }),
    of("headers")("headers", "Headers", { hint: "One a line, as Name: value" }),
  ],
});

const SALE = [
  number("max_per_user", "Most for one person", { usual: "1", hint: "A number, or unlimited" }),
  number("hold_seconds", "Hold for payment, in seconds", { hint: "Leave empty to confirm at once" }),
  PRICE,
  text("currency", "Currency", { hint: "Such as EUR or KRW" }),
  group("waitlist", "Keep a waitlist", {
    fields: [
      number("limit", "Places on the waitlist", { usual: "unlimited" }),
      number("offer_seconds", "Time to accept an offer, in seconds"),
      choice("order", "When a party does not fit", {
        choices: [
          ["strict", "Those behind it wait too"],
          ["fit", "Smaller parties go ahead"],
        ],
      }),
    ],
  }),
  list("categories", "Category", {
    titleOf: (category) => category.name,
    fields: [
      text("name", "Name", { required: true }),
      number("capacity", "Places", { usual: "unlimited" }),
      PRICE,
      ...WINDOW,
    ],
  }),
];

const CHALLENGE = [
  text("id", "Challenge id", { required: true }),
  text("title", "Name"),
  text("category", "Category"),
  prose("description", "Description"),
  list("flags", "Flag", {
    expand: (flag) => (typeof flag === "string" ? { text: flag } : flag),
    fields: [text("text", "Exact text"), text("regex", "Or a pattern"), check("ignore_case", "Ignore letter case")],
  }),
  number("points", "Points", { required: true }),
  choice("curve", "As more teams solve it", {
    choices: [
      ["static", "The value stays"],
      ["linear", "It falls evenly"],
      ["parabolic", "It falls on a parabola"],
    ],
  }),
  number("decay", "Decay", { hint: "Evenly: points a solve. Parabola: solves to the minimum" }),
  number("minimum", "Minimum", { usual: "0" }),
  number("free_solves", "Solves at full value", { usual: "1" }),
  number("mileage", "Mileage", { usual: "0" }),
  number("max_attempts", "Attempts for a team", { usual: "unlimited" }),
  time("opens_at", "Opens"),
  lines("requires", "Must be solved first", { hint: "Challenge ids, one a line" }),
  check("paused", "Paused"),
  check("announce", "Announce solves", { usual: true }),
];

/** @type {Record<string, Field[]>} */
export const OF_KIND = {
  stock: [number("capacity", "Capacity", { required: true, hint: "A number, or unlimited" }), ...SALE],
  seats: SALE,
  counter: [
    number("initial", "Starts at", { usual: "0" }),
    number("min", "Lowest", { usual: "0" }),
    number("max", "Highest", { usual: "unlimited" }),
    number("max_per_user", "Most for one person", { usual: "unlimited" }),
    number("max_amount", "Most in one click", { usual: "1" }),
  ],
  contest: [
    time("freeze_at", "Scoreboard freezes"),
    number("wrong_per_minute", "Wrong flags a minute", { usual: "10" }),
    lines("banned", "Banned teams", { hint: "One a line" }),
    lines("hidden", "Hidden teams", { hint: "They play, but are not counted" }),
    group("blood_bonus", "Give the first solvers a bonus", {
      fields: [
        numbers("points_percent", "Points, in percent", { hint: "Such as 5, 3, 1" }),
        numbers("mileage_percent", "Mileage, in percent"),
      ],
    }),
    list("challenges", "Challenge", { titleOf: (challenge) => challenge.title ?? challenge.id, fields: CHALLENGE }),
  ],
};
