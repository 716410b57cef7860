// The gangs that wait, in their order.

import { get } from "../api.js";
import { el } from "../dom.js";
import { amounts, duration, number, secondsBetween } from "../format.js";
import { card, chips, filter, message, name, noMatch, ownerLinks, pager, soft, storyLink, table } from "../parts.js";
import { changed } from "../route.js";

const COLUMNS = {
  Gang: "subject", "Queue or pool": "owner", Place: "number", Priority: "number wide",
  Requests: "requests wide", Age: "number", Reason: "prose",
};

export const nobodyWaits = () => message("Nobody is waiting", "Every gang that is submitted has been admitted.");

export async function waitingScreen({ q, queue, pool, reason, offset }) {
  const answer = await get("waiting", { q, queue, pool, reason, offset });
  const reasons = Object.entries(answer.reasons).map(([each, count]) => [each, [each, " ", soft(number(count))]]);
  const owner = queue ?? pool;
  return card(
    el("h1", {}, "Waiting gangs", owner && [" in ", name(owner)]),
    [owner && el("a", { href: changed({ queue: null, pool: null }) }, "Show all"), filter("Filter by name or namespace")],
    reasons.length > 0 && chips("reason", [[null, "All reasons"], ...reasons]),
    answer.rows.length ? waitingTable(answer) : q || owner || reason ? noMatch() : nobodyWaits(),
    pager(answer.total),
  );
}

export function waitingTable({ rows, asOf }) {
  return table(COLUMNS, rows.map((row) => [
    storyLink("gang", row.gang),
    [ownerLinks(row), row.lane && row.lane !== "pending" && el("small", {}, `${row.lane} lane`)],
    row.place ? number(row.place) : soft("–"),
    row.priority ?? "–",
    name(amounts(row.requests)),
    duration(secondsBetween(row.submitted, asOf.time)),
    [el("b", { class: "reason" }, row.reason), el("small", { class: "wide" }, row.message)],
  ]));
}
