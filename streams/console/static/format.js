// Numbers and times as people read them. Times are in UTC, as in the events and at the terminal.

const BYTES = /^(memory|disk|ephemeral-storage|hugepages-.*)$/s;
const SUFFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const UNITS_S = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

export const number = new Intl.NumberFormat("en", { maximumFractionDigits: 3 }).format;
export const rounded = new Intl.NumberFormat("en", { maximumFractionDigits: 2 }).format;

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function amount(resource, value) {
  if (value == null) return "–";
  if (!BYTES.test(resource) || value < 1024) return value < 10 ? number(value) : rounded(value);
  const power = Math.min(Math.floor(Math.log2(value) / 10), SUFFIXES.length - 1);
  return rounded(value / 1024 ** power) + SUFFIXES[power];
}

export function amounts(byResource) {
  const parts = Object.entries(byResource).map(([name, value]) => `${amount(name, value)} ${name}`);
  return parts.join(", ") || "nothing";
}

export const secondsBetween = (from, to) => (Date.parse(to) - Date.parse(from)) / 1000;

/** To two units, such as `3d 4h` or `12m 30s`. */
export function duration(seconds) {
  let rest = Math.max(Math.round(seconds), 0);
  const parts = [];
  for (const [unit, size] of UNITS_S) {
    if (rest >= size || parts.length) parts.push(rest >= size && Math.floor(rest / size) + unit);
    rest %= size;
  }
  return parts.slice(0, 2).filter(Boolean).join(" ") || "0s";
}

export const dateAndTime = (time) => `${time.slice(0, 10)} ${time.slice(11, 19)}`;

/** Without the date, if that is the same as at `now`. */
export function shortTime(time, now) {
  return time.slice(0, 10) === now.slice(0, 10) ? time.slice(11, 19) : dateAndTime(time);
}
