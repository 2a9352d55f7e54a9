import { get, withQuery } from "../api.js";
import { h, poll, redraw, row, stack } from "../dom.js";

/**
 * A list that shows one page at a time, and keeps that page live.
 * @template Item
 * @param {string} path
 * @param {() => Record<string, string>} filters
 * @param {(items: Item[]) => Node} draw
 * @param {number} millis
 */
export function pagedList(path, filters, draw, millis) {
  const element = stack();
  /** @type {string[]} */
  let cursors = [];
  /** @param {string[]} to */
  const turn = (to) => {
    cursors = to;
    return refresh();
  };
  const refresh = poll(element, millis, async () => {
    const address = () => withQuery(path, { ...filters(), limit: 25, after: cursors.at(-1) });
    const asked = address();
    const page = await get(asked);
    if (asked !== address()) return;
    redraw(element, [page, cursors], () => [
      draw(page.items),
      row(
        cursors.length > 0 && h("button", { click: () => turn(cursors.slice(0, -1)) }, "Previous"),
        page.next && h("button", { click: () => turn([...cursors, page.next]) }, "Next"),
      ),
    ]);
  });
  return { element, refresh, restart: () => turn([]) };
}
