// One gang's or pod's story, and for a waiting gang where it stands.

import { LOADING, get } from "../api.js";
import { el } from "../dom.js";
import { amount, duration, number, secondsBetween } from "../format.js";
import { card, joined, loading, momentLink, name, ownerLinks, soft, storyLink, table, tag, tile } from "../parts.js";

const HOLDERS = { Gang: "subject", Holds: "number", For: "number", Priority: "number", "Queue or pool": "prose" };

export async function storyScreen({ name: asked, kind }) {
  // The story takes a replay and may lag. Where the gang stands is known at once.
  const story = await get("story", { name: asked, kind }).catch((error) => {
    if (error.status !== LOADING) throw error;
  });
  const { standing, podName, asOf } = await get("standing", { name: story?.name ?? asked });
  const stands = (story?.kind ?? kind) !== "pod" && standing;
  const title = (story?.kind === "pod" && podName) || (story?.name ?? asked);
  const state = stands ? "waiting" : story?.state;
  return [
    card(
      el("h1", {}, story && soft(`${story.kind} `), name(title), " ", state && tag(state)),
      navigator.clipboard && el("button", { type: "button", "data-copies": "link" }, "Copy link"),
      stands && whyItWaits(stands, asOf.time),
      story?.namesakes.length > 0 && el("p", { class: "lead" }, "Also by this name: ", links(null, story.namesakes)),
    ),
    card(el("h2", {}, "History"), null, story ? chapters(story, asOf.time) : loading("Replaying the journal…")),
  ];
}

const links = (kind, names) => joined(names.map((each) => storyLink(kind, each)), ", ");

function whyItWaits(standing, now) {
  const { resource, flavor, place, ahead, holders, holderCount } = standing;
  const short = (field) => amount(resource, standing[field]);
  const unit = flavor ? `${resource} of ${flavor}` : resource;
  const holder = (each) => [
    [storyLink("gang", each.gang), each.isLeaving && [" ", tag("leaving")]],
    amount(resource, each.amount),
    duration(secondsBetween(each.since, now)),
    each.priority,
    ownerLinks(each),
  ];
  return [
    el("p", { class: "lead" }, el("b", { class: "reason" }, standing.reason), " ", standing.message),
    el(
      "div", { class: "tiles" },
      place && tile("Place in line", number(place), `of ${number(standing.lineLength)}`),
      standing.shortfall != null && [
        tile("Requested", short("requested"), unit),
        tile("Available", short("available"), standing.limit && `under the ${standing.limit.replace(/[A-Z]/g, " $&").toLowerCase()}`),
        tile("Short by", short("shortfall"), unit, "warn"),
      ],
    ),
    ahead.length > 0 && el("p", { class: "lead" }, "Ahead of it: ", links("gang", ahead), place - 1 > ahead.length && " and more"),
    holders.length > 0 && [
      el("h2", { class: "lead" }, "Who holds the ", name(resource), holderCount > holders.length && soft(` the largest of ${number(holderCount)}`)),
      table(HOLDERS, holders.map(holder)),
    ],
  ];
}

function chapters(story, now) {
  const chapter = (each) => el(
    "li", {},
    momentLink(each, now),
    el("span", {}, tag(each.what)),
    el(
      "div", {},
      each.reason && [el("b", { class: "reason" }, each.reason), " "],
      each.text,
      each.cause && el("small", {}, `Just after ${each.cause}.`),
      each.others && el("small", {}, each.others),
      each.related && el("small", {}, "See ", storyLink("gang", each.related)),
    ),
  );
  return el("ol", { class: "chapters" }, story.chapters.map(chapter));
}
