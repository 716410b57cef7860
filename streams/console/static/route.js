// All that the page shows follows from its address: #/CLUSTER/SCREEN?PARAMETERS.

export function current() {
  const [, cluster, screen, query] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  return {
    ...Object.fromEntries(new URLSearchParams(query)),
    cluster: new URLSearchParams(`name=${cluster}`).get("name"), // It never throws on a bad escape.
    screen: screen || "overview",
  };
}

export function queryOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export function addressOf({ cluster, screen, ...parameters }) {
  return `#/${encodeURIComponent(cluster)}/${screen}${queryOf(parameters)}`;
}

/** Another screen, of the same cluster at the same moment. */
export function to(screen, parameters = {}) {
  const { cluster, at, seq } = current();
  return addressOf({ cluster, screen, at, seq, ...parameters });
}

/** This screen with other parameters, from its first page. */
export const changed = (parameters) => addressOf({ ...current(), offset: null, ...parameters });

export const go = (address) => location.assign(address);

/** For each key typed or step slid, which should not fill the browser's history. */
export const replace = (address) => location.replace(address);
