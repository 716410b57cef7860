// What surrounds every screen: the choice of cluster, the tabs, and notices about what is shown.

import { token } from "./api.js";
import { $, el, show } from "./dom.js";
import { dateAndTime, number } from "./format.js";
import { soft } from "./parts.js";
import { changed, to } from "./route.js";
import { TABS } from "./screens.js";
import { isPast } from "./time.js";

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

export function drawHeader(route, clusters, counts) {
  const option = (each) => el("option", { value: each, selected: each === route.cluster && "" }, each);
  const tab = (screen) => el(
    "a", { href: to(screen), "aria-current": screen === route.screen && "page" },
    capitalised(screen),
    counts?.[screen] > 0 && [" ", soft(number(counts[screen]))],
  );
  const known = new Set([...clusters, route.cluster]);
  show($("#clusters"), clusters.length > 0 && el("select", { id: "cluster", "aria-label": "Cluster" }, [...known].map(option)));
  show($("#tabs"), TABS.map(tab));
  $("#sign-out").hidden = !token();
  document.title = [route.name ?? capitalised(route.screen), route.cluster, "Sluicegate"].filter(Boolean).join(" · ");
  const search = $("#search input");
  if (!search.matches(":focus")) search.value = (route.screen === "search" && route.q) || "";
}

export function drawNotices(counts, problem) {
  const notice = (tone, title, ...text) => el("p", { class: `notice ${tone}` }, el("b", {}, title), " ", text);
  const back = el("a", { href: changed({ at: null, seq: null }) }, "Back to the present");
  show(
    $("#notices"),
    problem && notice("bad", "Disconnected.", `${problem.replace(/\.$/, "")}. This is what was last known; the page keeps trying.`),
    isPast() && notice("past", "The past.", counts && `As of ${dateAndTime(counts.asOf.time)} UTC, after output ${number(counts.asOf.seq)}. `, back),
    counts?.dryRun && notice("warn", "Dry run.", "Victims are named, and nobody is evicted."),
  );
  document.body.classList.toggle("disconnected", Boolean(problem));
}
