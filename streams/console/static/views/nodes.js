// Nodes by suppression rate, with their running timers.

import { get } from "../api.js";
import { el } from "../dom.js";
import { amounts, duration, number, rounded, secondsBetween } from "../format.js";
import { card, filter, message, name, noMatch, pager, soft, storyLink, table } from "../parts.js";

const COLUMNS = {
  Node: "subject", Rate: "number", "Lowest tolerance": "number", "Reclaimed pods": "number",
  "Their cpu": "number", "Reclaim pool": "number", Timers: "prose",
};

export async function nodesScreen({ q, offset }) {
  const { rows, total, asOf } = await get("nodes", { q, offset });
  const none = message("No nodes", "They come from node.updated events, or from ", el("code", {}, "sluice kube"), ".");
  return card(
    el("h1", {}, "Nodes by suppression rate"),
    filter("Filter by name"),
    el("p", { class: "soft lead" }, "The rate is the cpu that reclaimed pods request, over the node's reclaim pool. A timer runs while it is above a pod's tolerance."),
    rows.length ? table(COLUMNS, rows.map((node) => cells(node, asOf.time))) : q ? noMatch() : none,
    pager(total),
  );
}

function cells(node, now) {
  const figure = (value) => (value == null ? soft("–") : rounded(value));
  const unlisted = node.timerCount - node.timers.length;
  return [
    [el("b", {}, name(node.node)), !node.schedulable && soft(" unschedulable"), el("small", {}, amounts(node.allocatable))],
    el("b", { class: node.timerCount > 0 && "bad" }, figure(node.rate)),
    figure(node.lowestTolerance),
    number(node.reclaimedPods),
    figure(node.requested),
    figure(node.reclaimPool),
    [node.timers.map((each) => timer(each, now)), unlisted > 0 && soft(`and ${number(unlisted)} more`)],
  ];
}

function timer({ uid, name: pod, since, due }, now) {
  const left = secondsBetween(now, due);
  return el(
    "div", { class: "timer" },
    el("progress", { max: secondsBetween(since, due) || 1, value: secondsBetween(since, now), "aria-hidden": "true" }),
    el("span", { class: "bad" }, left > 0 ? `${duration(Math.ceil(left))} left` : "due"),
    storyLink("pod", uid, pod),
  );
}
