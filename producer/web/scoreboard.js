// A contest's standings and their graph, for the console and for everyone else.

import { get, pathOf, withQuery } from "./api.js";
import { chart } from "./chart.js";
import { card, h, poll, redraw, stack, table } from "./dom.js";
import { count } from "./words.js";

/** @typedef {import("./types.js").Standing} Standing */

/** @param {string} id @param {(standing: Standing) => import("./dom.js").Child} [actionOf] */
export function scoreboard(id, actionOf) {
  const [graph, standings] = [stack(), stack()];
  const element = card("Scoreboard", graph, standings);
  let limit = 100;
  const refresh = poll(element, 3000, async () => {
    /** @type {[{standings: Standing[]}, {teams: {team: string, steps: {at: string, score: number}[]}[]}]} */
    const [board, timeline] = await Promise.all([
      get(withQuery(pathOf(id, "scoreboard"), { limit })),
      get(pathOf(id, "timeline")),
    ]);
    redraw(graph, timeline, () => timeline.teams.length > 0 && drawGraph(timeline.teams));
    redraw(standings, board, () => {
      const hasMileage = board.standings.some((standing) => standing.mileage > 0);
      const rows = board.standings.map((standing) => [
        ...[standing.pos, standing.team, count(standing.score), standing.solves],
        ...(hasMileage ? [count(standing.mileage)] : []),
        ...(actionOf ? [actionOf(standing)] : []),
      ]);
      const headings = ["#", "Team", "Score", "Solves", ...(hasMileage ? ["Mileage"] : []), ...(actionOf ? [""] : [])];
      const more = () => {
        limit *= 5;
        return refresh();
      };
      return [
        table(headings, rows, "Nobody has scored yet."),
        rows.length === limit && h("button", { click: more }, "Show more teams"),
      ];
    });
  });
  return { element, refresh };
}

/** @param {{team: string, steps: {at: string, score: number}[]}[]} teams */
function drawGraph(teams) {
  const times = teams.flatMap(({ steps }) => steps.map((step) => Date.parse(step.at)));
  const margin = Math.max(1000, (Math.max(...times) - Math.min(...times)) / 20);
  const [from, to] = [Math.min(...times) - margin, Math.max(...times) + margin];
  const lines = teams.map(({ team, steps }) => {
    const corners = steps.flatMap((step, index) =>
      [steps[index - 1]?.score ?? 0, step.score].map((score) => [Date.parse(step.at), score]),
    );
    return { name: team, points: [[from, 0], ...corners, [to, steps.at(-1)?.score ?? 0]] };
  });
  return chart("The best teams' scores over time", lines, from, to);
}
