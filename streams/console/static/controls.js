// What typing, clicking and the keyboard's shortcuts do. Nearly all of it changes the address.

import { forgetToken, keepToken } from "./api.js";
import { $ } from "./dom.js";
import { addressOf, changed, current, go, replace, to } from "./route.js";
import { TABS } from "./screens.js";
import { goToNow, stepBy } from "./time.js";

const THEME = "sluicegate.theme";
const TYPING_PAUSE_MS = 150;

const KEYS = new Map([
  ...TABS.map((screen, index) => [String(index + 1), () => go(to(screen))]),
  ["/", () => $("#search input").focus()],
  ["[", () => stepBy(-5)],
  ["]", () => stepBy(5)],
  ["n", goToNow],
  ["p", () => $("#pause").click()],
]);

export const isPaused = () => $("#pause").getAttribute("aria-pressed") === "true";

function on(type, selector, act) {
  document.addEventListener(type, (event) => {
    if (!event.target.matches(selector)) return;
    if (type === "submit") event.preventDefault();
    act(event.target);
  });
}

let typing;
function afterTyping(act) {
  clearTimeout(typing);
  typing = setTimeout(act, TYPING_PAUSE_MS);
}

function search() {
  clearTimeout(typing);
  (current().screen === "search" ? replace : go)(to("search", { q: $("#search input").value }));
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = theme === system ? "" : theme;
  localStorage.setItem(THEME, document.documentElement.dataset.theme);
}

function shortcut(event) {
  const isTyping = event.target.matches("input:not([type=range]), select");
  if (isTyping && event.key === "Escape") $("main").focus();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !KEYS.has(event.key)) return;
  event.preventDefault();
  KEYS.get(event.key)();
}

export function listen(refresh) {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
  document.addEventListener("keydown", shortcut);
  on("input", "[data-sets]", (field) => afterTyping(() => replace(changed({ [field.dataset.sets]: field.value }))));
  on("input", "#search input", () => afterTyping(search));
  on("submit", "#search", search);
  on("change", "#cluster", ({ value }) => go(addressOf({ cluster: value, screen: "overview" })));
  on("click", "#skip", () => $("main").focus());
  on("click", "#theme", switchTheme);
  on("click", "#pause", (button) => button.setAttribute("aria-pressed", !isPaused()));
  on("click", "[data-copies]", async (button) => {
    await navigator.clipboard.writeText(location.href);
    button.textContent = "Copied";
  });
  on("submit", "#sign-in", (form) => {
    keepToken(form.elements.token.value);
    refresh();
  });
  on("click", "#sign-out", () => {
    forgetToken();
    refresh();
  });
}
