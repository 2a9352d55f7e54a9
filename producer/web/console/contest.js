// A contest's scoreboard and challenges, with bans and awards.

import { call, pathOf, request } from "../api.js";
import { badge, card, h, labelled, poll, redraw, reporter, row, table } from "../dom.js";
import { scoreboard } from "../scoreboard.js";
import { count } from "../words.js";
import { pagedList } from "./paging.js";

/** @param {string} id */
export function contestCards(id) {
  const [status, banned] = [reporter(), row()];
  /** @param {(teams: string[]) => string[]} change */
  async function changeBans(change) {
    const stored = await call("GET", pathOf(id, "settings"));
    const teams = ((await stored.json()).banned ?? []).map(String);
    await request("PATCH", pathOf(id), { banned: change(teams) }, { "If-Match": stored.headers.get("ETag") ?? "" });
    await Promise.all([board.refresh(), refreshBans()]);
  }
  const refreshBans = poll(banned, 30_000, async () => {
    /** @type {string[]} */
    const teams = ((await (await call("GET", pathOf(id, "settings"))).json()).banned ?? []).map(String);
    const unban = (/** @type {string} */ team) =>
      status.button(`Unban ${team}`, () => changeBans((all) => all.filter((other) => other !== team)));
    redraw(banned, teams, () => teams.slice(0, 100).map(unban));
  });
  const board = scoreboard(id, ({ team }) => {
    const ban = async () =>
      confirm(`Ban ${team}? Its solves stop counting until it is unbanned.`)
        ? changeBans((teams) => [...teams, team])
        : undefined;
    return status.button("Ban", ban, "danger");
  });

  const [team, points] = [h("input", { required: true }), h("input", { type: "number", required: true })];
  const submit = status.run(() =>
    request("POST", pathOf(id, "awards"), { team: team.value, points: points.valueAsNumber }).then(board.refresh),
  );
  board.element.append(
    banned,
    h(
      "form",
      { submit },
      row(labelled("Team", team), labelled("Points, or minus points", points), h("button", {}, "Award")),
    ),
    status.element,
  );

  /** @param {import("../types.js").Challenge[]} challenges */
  const draw = (challenges) =>
    table(
      ["Challenge", "Category", "Value", "Solves", "First blood"],
      challenges.map((item) => [
        [item.title ?? item.id, " ", item.paused && badge("paused")],
        item.category,
        count(item.value),
        count(item.solves),
        item.first_blood,
      ]),
      "No challenges yet. Add them under Settings, or upload a file below.",
    );
  return [board.element, card("Challenges", pagedList(pathOf(id, "challenges"), () => ({}), draw, 3000).element)];
}
