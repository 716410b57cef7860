// The pieces that several screens are made of. They have no listeners: see controls.js.

import { el } from "./dom.js";
import { number, shortTime } from "./format.js";
import { changed, current, to } from "./route.js";

export const PAGE = 100;

const TONES = {
  good: ["admitted", "started", "running", "relieved", "succeeded"],
  warn: ["waiting", "squeezed", "pending", "reserved", "named", "unready"],
  bad: ["evicted", "leaving", "reminded", "failed"],
  odd: ["rejected", "refused", "bad event"],
};

/** A user's name for something. `bdi` keeps its direction marks from reordering what is near. */
export const name = (text) => el("bdi", {}, text);
export const soft = (...children) => el("span", { class: "soft" }, children);
export const link = (address, text) => el("a", { href: address }, name(text));
export const storyLink = (kind, id, text = id) => link(to("story", { name: id, kind }), text);

export function ownerLinks({ queue, pool }) {
  const links = [queue && link(to("queues", { q: queue }), queue), pool && link(to("pools", { q: pool }), pool)];
  return joined(links.filter(Boolean), " · ");
}

export const joined = (items, separator) => items.map((item, index) => [index > 0 && separator, item]);

export function tag(word) {
  const tone = Object.keys(TONES).find((each) => TONES[each].includes(word));
  return el("span", { class: `tag ${tone ?? ""}` }, word);
}

/** A time that leads to the whole cluster as it was then. */
export function momentLink({ time, seq }, now) {
  const href = to("overview", { seq, at: seq ? null : time });
  return el("a", { class: "moment", href, title: `Show the cluster at ${time}` }, shortTime(time, now));
}

export function card(heading, tools, ...children) {
  const top = el("div", { class: "top" }, heading, el("div", { class: "tools" }, tools));
  return el("section", { class: "card" }, top, children);
}

export function tile(label, value, note, tone = "") {
  return el("div", { class: `tile ${tone}` }, soft(label), el("strong", {}, value), soft(note));
}

/** `columns` maps each heading to its cells' classes. A row is a list of contents, or a `tr`. */
export function table(columns, rows) {
  const classes = Object.values(columns);
  const headings = Object.keys(columns).map((text, i) => el("th", { scope: "col", class: classes[i] }, text));
  const body = rows.map((row) => (Array.isArray(row) ? tableRow(columns, row) : row));
  const whole = el("table", {}, el("thead", {}, el("tr", {}, headings)), el("tbody", {}, body));
  return el("div", { class: "scrolls" }, whole);
}

export function tableRow(columns, cells, attributes = {}) {
  const classes = Object.values(columns);
  return el("tr", attributes, cells.map((cell, i) => el("td", { class: classes[i] }, cell)));
}

export function message(title, ...detail) {
  return el("div", { class: "message" }, el("strong", {}, title), el("p", {}, detail));
}

export function loading(detail) {
  return el("div", { class: "message", "aria-busy": "true" }, el("progress", { "aria-label": "Loading" }), el("p", {}, detail));
}

export const noMatch = () => message("Nothing matches", el("a", { href: to(current().screen) }, "Clear the filters"));

export function filter(label) {
  const value = current().q ?? "";
  return el("input", { type: "search", "data-sets": "q", "aria-label": label, placeholder: label, maxlength: 1000, value });
}

/** `choices` are pairs of a value and its label. The value null stands for all. */
export function chips(parameter, choices) {
  const chosen = current()[parameter] ?? null;
  const chip = ([value, label]) =>
    el("a", { href: changed({ [parameter]: value }), "aria-current": value === chosen && "true" }, label);
  return el("div", { class: "chips", role: "group", "aria-label": parameter }, choices.map(chip));
}

export function pager(total) {
  const offset = Number(current().offset ?? 0);
  const step = (text, start, exists) => el("a", { href: exists && changed({ offset: start || null }) }, text);
  const range = `${number(Math.min(offset + 1, total))}–${number(Math.min(offset + PAGE, total))} of ${number(total)}`;
  return (total > PAGE || offset > 0) && el(
    "nav", { class: "pager", "aria-label": "Pages" },
    step("Previous", Math.max(offset - PAGE, 0), offset > 0),
    soft(range),
    step("Next", offset + PAGE, offset + PAGE < total),
  );
}
