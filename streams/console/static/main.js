// Draws the screen that the address names, and again about once a second.

import { LOADING, NOT_FOUND, NoAnswer, UNAUTHORIZED, UNREACHABLE, get } from "./api.js";
import { isPaused, listen } from "./controls.js";
import { $, show } from "./dom.js";
import { drawHeader, drawNotices } from "./header.js";
import { changed, current, replace } from "./route.js";
import { SCREENS } from "./screens.js";
import { drawTime, isPast } from "./time.js";
import { noClusters, trouble, waitingForData } from "./views/trouble.js";

const INTERVAL_MS = 1000;
const PATIENCE_MS = 300;

const main = $("main");
let shown = {}; // What the page was last drawn from.
let latest = 0; // Only the latest refresh may draw.
let timer;

/** It fills in `state` as far as it gets. */
async function load(state) {
  const { route } = state;
  const source = await get("clusters", { at: null, seq: null });
  Object.assign(state, { clusters: source.clusters, problem: source.problem });
  if (!source.clusters.length) return noClusters();
  if (!route.cluster) {
    replace(changed({ cluster: source.clusters.includes("default") ? "default" : source.clusters[0] }));
    return waitingForData();
  }
  if (!SCREENS.has(route.screen)) throw new NoAnswer(NOT_FOUND, "The console has no such screen.");
  state.present = await get("summary", { at: null, seq: null });
  state.problem ??= state.present.asOf.problem;
  state.counts = isPast(route) ? await get("summary") : state.present;
  return SCREENS.get(route.screen)(route);
}

async function refresh() {
  clearTimeout(timer);
  const [turn, began] = [++latest, performance.now()];
  const state = { route: current(), address: location.hash, clusters: shown.clusters ?? [] };
  const slow = setTimeout(() => turn === latest && state.address !== shown.address && setBusy(true), PATIENCE_MS);
  try {
    state.content = await load(state);
  } catch (error) {
    if (!(error instanceof NoAnswer)) reportError(error);
    state.failure = error;
  }
  clearTimeout(slow);
  if (turn !== latest) return;
  draw(state);
  // A server that is slow to answer is asked less often.
  const rest = state.failure?.status === LOADING ? 0 : Math.max(INTERVAL_MS, 2 * (performance.now() - began));
  timer = setTimeout(poll, rest);
}

function poll() {
  if (document.hidden || (isPaused() && !shown.failure)) timer = setTimeout(poll, INTERVAL_MS / 4);
  else refresh();
}

const setBusy = (isBusy) => main.setAttribute("aria-busy", isBusy);

function draw(state) {
  const { route, failure } = state;
  setBusy(false);
  if (failure?.status === UNREACHABLE && state.address === shown.address && !shown.failure) {
    drawNotices(shown.counts, failure.message);
    return;
  }
  if (failure?.status === UNAUTHORIZED) {
    state.clusters = [];
    $("#time").hidden = true;
  }
  drawHeader(route, state.clusters, state.counts);
  drawNotices(state.counts, state.problem);
  if (state.present) drawTime(state.present, state.counts?.asOf.time);
  const isNewScreen = ["screen", "name", "cluster"].some((key) => route[key] !== shown.route?.[key]);
  const hadFocus = main.contains(document.activeElement);
  if (isNewScreen) main.replaceChildren();
  show(main, failure ? trouble(failure) : state.content);
  if (isNewScreen || route.offset !== shown.route.offset) scrollTo(0, 0);
  if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
  shown = state;
}

listen(refresh);
addEventListener("hashchange", refresh);
show(main, waitingForData());
refresh();
