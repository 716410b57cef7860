// The latest decisions, evictions and rejected events.

import { get } from "../api.js";
import { el } from "../dom.js";
import { card, chips, filter, message, momentLink, noMatch, pager, soft, storyLink, table, tag } from "../parts.js";

const COLUMNS = { Time: "time", What: "time", Who: "subject", Why: "prose" };
const STREAMS = [[null, "Everything"], ["decisions", "Decisions"], ["evictions", "Evictions"], ["rejects", "Rejected events"]];
const WORDS = {
  "gang.admitted": "admitted",
  "gang.reserved": "reserved",
  "gang.waiting": "waiting",
  "gang.rejected": "rejected",
  "evict.gang": "evicted",
  "evict.pod": "evicted",
  "event.rejected": "bad event",
};

export const quietFeed = () => message("Nothing recent", "Decisions, evictions and rejected events appear here as they are committed.");

export async function feedScreen({ q, stream, offset }) {
  const answer = await get("feed", { q, stream, offset });
  return card(
    el("h1", {}, "Feed"),
    filter("Filter by name or text"),
    chips("stream", STREAMS),
    answer.rows.length ? feedTable(answer) : q ? noMatch() : quietFeed(),
    pager(answer.total),
  );
}

export function feedTable({ rows, asOf }) {
  return table(COLUMNS, rows.map((output) => [
    momentLink(output, asOf.time),
    tag(output.dryRun ? "named" : output.retry ? "reminded" : WORDS[output.type]),
    subject(output),
    el("div", { class: "why" }, why(output)),
  ]));
}

function subject(output) {
  if (output.gang) return storyLink("gang", output.gang);
  if (output.uid) return storyLink("pod", output.uid, `${output.namespace}/${output.name}`);
  return soft(`event ${output.position}`);
}

function why(output) {
  return [
    output.reason && [el("b", { class: "reason" }, output.reason), " "],
    output.dryRun && "In a dry run, so it stays. ",
    output.message ?? `It holds quota in ${output.queue}, and waits for ${output.checks.join(", ") || "its pool"}.`,
    Boolean(output.original) && el("code", { class: "original wide" }, decoded(output.original)),
  ];
}

function decoded(base64) {
  return new TextDecoder().decode(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)));
}
