// What has the searched text in its name.

import { get } from "../api.js";
import { el } from "../dom.js";
import { card, link, message, name, pager, soft, storyLink, table, tag } from "../parts.js";
import { to } from "../route.js";

const COLUMNS = { Name: "prose", Kind: "", State: "", Where: "" };
const SCREENS = { queue: "queues", cohort: "queues", pool: "pools", node: "nodes" };

export async function searchScreen({ q, offset }) {
  if (!q) return card(el("h1", {}, "Search"), null, message("Type a name", "Any part of it will do."));
  const { rows, total } = await get("search", { q, offset });
  const history = el("a", { href: to("story", { name: q }) }, "Look up this exact name in the history");
  return card(
    el("h1", {}, "Search for “", name(q), "”"),
    rows.length > 0 && history,
    rows.length ? table(COLUMNS, rows.map(cells)) : message("Nothing by that name is here now", "Has it ended? ", history),
    pager(total),
  );
}

function cells({ kind, id, name: text, state, where }) {
  const target = kind in SCREENS ? link(to(SCREENS[kind], { q: id }), text) : storyLink(kind, id, text);
  return [target, soft(kind), state && tag(state), where && name(where)];
}
