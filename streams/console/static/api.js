// Asking the console's server.

import { current, queryOf } from "./route.js";

const TOKEN = "sluicegate.token";
const TIMEOUT_MS = 15_000;

export const UNREACHABLE = 0;
export const LOADING = 202;
export const UNAUTHORIZED = 401;
export const NOT_FOUND = 404;

export class NoAnswer extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const token = () => localStorage.getItem(TOKEN);
export const keepToken = (value) => localStorage.setItem(TOKEN, value);
export const forgetToken = () => localStorage.removeItem(TOKEN);

/** About the cluster and the moment in the address, unless the parameters say otherwise. */
export async function get(name, parameters = {}) {
  const { cluster, at, seq } = current();
  const [status, body] = await request(`api/v1/${name}${queryOf({ cluster, at, seq, ...parameters })}`);
  if (status !== 200) throw new NoAnswer(status, body.error);
  return body;
}

async function request(url) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  try {
    const response = await fetch(url, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    return [response.status, await response.json()];
  } catch {
    throw new NoAnswer(UNREACHABLE, "The console's server does not answer.");
  }
}
