// Calls the admin API. The token goes only into the Authorization header, and is kept for this tab alone.
import { sentence } from "./format.js";

// Consoles behind different prefixes of one host share a storage, and must not get each other's token.
const STORAGE_KEY = `seawall-token ${location.pathname}`;
const TIMEOUT_MS = 15_000;

/** A call that has not succeeded. Its status is 0 if there was no answer. */
export class Failure extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const asFailure = (error) => error instanceof Failure ? error : new Failure(0, "Seawall does not answer.");

let token = "";
try {
  token = sessionStorage.getItem(STORAGE_KEY) ?? "";
} catch {
  // The browser forbids storage, so the token lasts until the page is loaded again.
}

export const hasToken = () => token !== "";

/** @param {string} next "" to forget it */
export function keepToken(next) {
  token = next;
  try {
    if (next) sessionStorage.setItem(STORAGE_KEY, next);
    else sessionStorage.removeItem(STORAGE_KEY);
  } catch {
    // The browser forbids storage, so the token stays in memory.
  }
}

/**
 * Returns the path of a room, or of something under it.
 * @param {string[]} segments
 */
export function roomPath(...segments) {
  // A browser resolves these even when they are escaped, which would lead to another resource.
  if (segments.some((segment) => /^\.{0,2}$/.test(segment))) throw new Failure(400, "That is not a name.");
  return ["rooms", ...segments.map(encodeURIComponent)].join("/");
}

/** @typedef {{method?: string, body?: object, headers?: Record<string, string>, signal?: AbortSignal, token?: string}} Options */

/**
 * Returns a successful answer's body, or throws a Failure.
 * @param {string} path relative to the page
 * @param {Options} [options]
 */
export async function fetchBody(path, { method, body, headers, signal, token: bearer = token } = {}) {
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  let response, content;
  try {
    response = await fetch(path, {
      method, body: body && JSON.stringify(body), cache: "no-store", redirect: "error",
      headers: { ...headers, ...(body && { "Content-Type": "application/json" }), ...(bearer && { Authorization: `Bearer ${bearer}` }) },
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    content = await response.arrayBuffer();
  } catch (error) {
    throw asFailure(error);
  }
  if (response.ok) return content;
  const detail = parse(content)?.detail;
  // A last clause that quotes a command is advice for the command line.
  if (typeof detail === "string") throw new Failure(response.status, sentence(detail.replace(/;[^;]*`[^;]*$/, "")));
  // Such an error comes from a proxy, which cannot say what Seawall has done.
  throw response.status >= 500 ? asFailure(null) : new Failure(response.status, `The request was refused with the status ${response.status}.`);
}

/** @param {ArrayBuffer} content */
function parse(content) {
  try {
    return JSON.parse(new TextDecoder().decode(content));
  } catch {
    return undefined;
  }
}

/**
 * Returns a successful answer's JSON, or throws a Failure.
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>}
 */
export async function call(path, options) {
  const value = parse(await fetchBody(path, options));
  if (value === undefined) throw new Failure(0, "The answer did not come from Seawall.");
  return value;
}
