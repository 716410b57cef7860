// What stands in for a screen that cannot be shown.

import { LOADING, NOT_FOUND, UNAUTHORIZED, UNREACHABLE, token } from "../api.js";
import { el } from "../dom.js";
import { loading, message } from "../parts.js";

const TITLES = { [UNREACHABLE]: "Disconnected", [NOT_FOUND]: "Not found", 400: "This link is not right" };

const alone = (content) => el("section", { class: "card" }, content);

export const waitingForData = () => alone(loading("Reading the journal…"));

export function noClusters() {
  const how = ["Start ", el("code", {}, "sluice worker"), ", and send it events with ", el("code", {}, "sluice publish FILE"), "."];
  return alone(message("Nothing has been decided yet", how, " This page fills in by itself."));
}

export function trouble({ status, message: text }) {
  if (status === LOADING) return waitingForData();
  if (status === UNAUTHORIZED) return alone(signIn());
  return alone(message(TITLES[status] ?? "The journal cannot be read", text));
}

function signIn() {
  return el(
    "form", { id: "sign-in", class: "message" },
    el("strong", {}, "This console needs its token"),
    el("p", { class: token() && "bad" }, token() ? "That token is not right." : "Whoever runs it set one in SLUICE_CONSOLE_TOKEN."),
    el("input", { type: "password", name: "token", "aria-label": "Token", required: "", pattern: "[!-~]+", autocomplete: "current-password" }),
    " ",
    el("button", {}, "Sign in"),
  );
}
