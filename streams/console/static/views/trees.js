// The cohort tree and the pool tree.

import { get } from "../api.js";
import { el, svg } from "../dom.js";
import { amount, number } from "../format.js";
import { card, chips, filter, joined, link, message, name, noMatch, pager, soft, table, tableRow } from "../parts.js";
import { to } from "../route.js";

export const QUEUES = {
  screen: "queues",
  title: "Cohorts and queues",
  own: "Quota",
  figures: { Limit: "limit" },
  empty: () => message("No queues", "Apply a ClusterQueue with ", el("code", {}, "sluice apply -f FILE"), "."),
};
export const POOLS = {
  screen: "pools",
  title: "Pools",
  own: "Reservation",
  figures: { Entitlement: "entitlement", Limit: "limit", Demand: "demand" },
  empty: () => message("No pools", "Apply a ResourcePool with ", el("code", {}, "sluice apply -f FILE"), "."),
};

export const treeScreen = (tree) => async ({ q, resource, offset }) => {
  const { rows, total, resources } = await get(tree.screen, { q, resource, offset });
  const choices = [[null, "All resources"], ...resources.map((each) => [each, name(each)])];
  return card(
    el("h1", {}, tree.title),
    [legend(tree), filter("Filter by name")],
    resources.length > 1 && chips("resource", choices),
    rows.length ? treeTable(tree, rows) : q || resource ? noMatch() : tree.empty(),
    pager(total),
  );
};

export function treeTable(tree, branches) {
  const figures = Object.fromEntries(Object.keys(tree.figures).map((text) => [text, "number wide"]));
  const columns = {
    Name: "branch", Resource: "resource", Usage: "usage", Used: "number", [tree.own]: "number",
    ...figures, Loans: "loans", Waiting: "number wide",
  };
  const rows = branches.flatMap((branch) =>
    (branch.meters.length ? branch.meters : [null]).map((meter, index) => {
      const first = index === 0;
      const cells = meter ? meterCells(tree, branch, meter) : Array(Object.keys(columns).length - 2).fill(null);
      const row = [first && label(branch), ...cells, first && waitingLink(branch)];
      return tableRow(columns, row, { class: !first && "continued" });
    }),
  );
  return table(columns, rows);
}

function label({ kind, name: text, depth, problem }) {
  const indents = Array.from({ length: Math.min(depth, 8) }, () => el("i", { class: "indent" }));
  const what = [el("b", {}, name(text)), kind === "cohort" && soft(" cohort")];
  return el("div", {}, indents, el("span", {}, what, problem && el("small", { class: "bad" }, problem)));
}

function waitingLink({ kind, name: text, waiting }) {
  if (!waiting || kind === "cohort") return soft(number(waiting));
  return link(to("waiting", { [kind]: text }), number(waiting));
}

function meterCells(tree, branch, meter) {
  const figure = (field) => amount(meter.resource, meter[field]);
  return [
    [name(meter.resource), meter.flavor && soft(" ", name(meter.flavor))],
    bar(meter, meter.limit ?? (branch.depth ? Infinity : meter.own)),
    el("b", {}, figure("used")),
    figure("own"),
    ...Object.values(tree.figures).map(figure),
    loan(meter),
  ];
}

function loan({ resource, borrowed, idle, lenders, lenderCount, borrowers, borrowerCount }) {
  const listed = (names, count) => [joined(names.slice(0, 2).map(name), ", "), count > 2 && ` and ${number(count - 2)} more`];
  if (borrowed) {
    const from = lenderCount > 0 && [" from ", listed(lenders, lenderCount)];
    return [el("span", { class: "warn" }, `${from ? "Borrows" : "Over by"} ${amount(resource, borrowed)}`), from];
  }
  return borrowerCount > 0 && soft(`Lends up to ${amount(resource, idle)} to `, listed(borrowers, borrowerCount));
}

/** Its own share takes the left half, so that the rows line up, unless it holds over twice that. */
function bar({ used, own, borrowed, entitlement, limit }, reach) {
  const scale = Math.max(2 * own, used, entitlement ?? 0) || 1;
  const x = (value) => `${(100 * value) / scale}%`;
  const stretch = (kind, from, until) =>
    until > from && svg("rect", { class: kind, x: x(from), width: x(until - from), y: 4, height: 10 });
  const mark = (kind, value) =>
    value != null && value <= scale && svg("line", { class: kind, x1: x(value), x2: x(value), y1: 0, y2: 18 });
  return svg(
    "svg", { class: "meter", "aria-hidden": "true" },
    stretch("track", 0, Math.min(reach, scale)),
    stretch("own", 0, own),
    stretch("used", 0, used - borrowed),
    stretch("borrowed", used - borrowed, used),
    mark("limit", limit),
    mark("entitlement", entitlement),
  );
}

export function legend(tree) {
  const keys = { used: "Used", own: tree.own, borrowed: "Borrowed", entitlement: tree === POOLS && "Entitlement", limit: "Limit" };
  const entries = Object.entries(keys).map(([kind, text]) => text && el("span", {}, el("i", { class: kind }), text));
  return el("div", { class: "legend", "aria-hidden": "true" }, entries);
}
