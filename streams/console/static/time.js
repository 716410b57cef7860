// The time control. It only ever changes the address, and is drawn from what comes back.

import { $ } from "./dom.js";
import { dateAndTime } from "./format.js";
import { changed, current, go, replace } from "./route.js";

const [slider, field, nowButton] = [$("#slider"), $("#moment"), $("#now")];
const STEPS = Number(slider.max);
let [startMs, endMs] = [0, 0];

export const isPast = ({ at, seq } = current()) => Boolean(at || seq);

const timeAt = (step) => new Date(Math.round(startMs + ((endMs - startMs) * step) / STEPS)).toISOString();
const moveTo = (at) => changed({ at, seq: null });
const slide = () => replace(moveTo(slider.valueAsNumber < STEPS ? timeAt(slider.valueAsNumber) : null));

export const goToNow = () => go(moveTo(null));

export function stepBy(steps) {
  slider.stepUp(steps);
  slide();
}

/** `present` is the cluster's summary as of now, and `time` the moment that is shown. */
export function drawTime(present, time) {
  [startMs, endMs] = [Date.parse(present.start), Date.parse(present.asOf.time)];
  $("#time").hidden = false;
  nowButton.textContent = present.asOf.live ? "Live" : "End";
  nowButton.setAttribute("aria-pressed", !isPast());
  if (!time || slider.matches(":active")) return;
  slider.value = endMs > startMs ? (STEPS * (Date.parse(time) - startMs)) / (endMs - startMs) : STEPS;
  slider.setAttribute("aria-valuetext", dateAndTime(time));
  if (!field.matches(":focus")) field.value = time.slice(0, 19);
}

slider.addEventListener("input", () => (field.value = timeAt(slider.valueAsNumber).slice(0, 19)));
slider.addEventListener("change", slide);
field.addEventListener("change", () => field.value && replace(moveTo(new Date(field.valueAsNumber).toISOString())));
nowButton.addEventListener("click", goToNow);
