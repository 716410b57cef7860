// The cluster at a glance: the top of every other screen.

import { get } from "../api.js";
import { el } from "../dom.js";
import { counted, number } from "../format.js";
import { card, tile } from "../parts.js";
import { to } from "../route.js";
import { feedTable, quietFeed } from "./feed.js";
import { POOLS, QUEUES, legend, treeTable } from "./trees.js";
import { nobodyWaits, waitingTable } from "./waiting.js";

const ROWS = 7;

export async function overviewScreen() {
  const top = (name) => get(name, { limit: ROWS });
  const [counts, queues, pools, waiting, feed] = await Promise.all(["summary", "queues", "pools", "waiting", "feed"].map(top));
  const tree = (kind, { rows, total }) =>
    part(kind.title, kind.screen, total, rows.length ? [treeTable(kind, rows), legend(kind)] : kind.empty());
  return [
    el("h1", { class: "unseen" }, "Overview"),
    tiles(counts),
    el(
      "div", { class: "overview" },
      tree(QUEUES, queues),
      tree(POOLS, pools),
      part("Waiting gangs", "waiting", waiting.total, waiting.total ? waitingTable(waiting) : nobodyWaits()),
      part("Feed", "feed", 0, feed.total ? feedTable(feed) : quietFeed()),
    ),
  ];
}

function part(title, screen, total, content) {
  const more = el("a", { href: to(screen), "aria-label": `${title}: show all` }, total > ROWS ? `All ${number(total)}` : "More");
  return card(el("h2", {}, title), more, content);
}

function tiles({ admitted, waiting, leaving, overdue, queues, pools, nodes, suppressedNodes }) {
  return el(
    "div", { class: "tiles" },
    tile("Admitted gangs", number(admitted), `in ${counted(queues, "queue")} and ${counted(pools, "pool")}`),
    tile("Waiting gangs", number(waiting), `of ${number(admitted + waiting)}`, waiting ? "warn" : ""),
    tile("Told to leave", number(leaving), overdue ? `${number(overdue)} overdue` : "none overdue", leaving ? "bad" : ""),
    tile("Suppressed nodes", number(suppressedNodes), `of ${number(nodes)}`, suppressedNodes ? "bad" : ""),
  );
}
