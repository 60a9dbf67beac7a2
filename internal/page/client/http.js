// These functions do by hand what fetch does with requests, responses and redirects.

/** In Content-Language, this asks Seawall to show redirects. That header needs no preflight. */
export const SHOW_REDIRECTS = "x-seawall-redirects";

/** @param {Request} request */
export function isWrite(request) {
  return !["GET", "HEAD", "OPTIONS"].includes(request.method);
}

/** @param {Request} request @returns {RequestInit} all of it but its URL, method, headers and body */
export function settingsOf({ cache, credentials, integrity, keepalive, mode, redirect, referrer, referrerPolicy, signal }) {
  return { cache, credentials, integrity, keepalive, mode, redirect, referrer, referrerPolicy, signal };
}

/**
 * Sets properties of a response that its constructor cannot.
 * @param {Response} response
 * @param {{url?: string, redirected?: boolean}} properties
 */
export function override(response, properties) {
  for (const [name, value] of Object.entries(properties)) Object.defineProperty(response, name, { value });
  return response;
}

/** @param {Response} shown a redirect as Seawall shows it @returns {Response} the one that the origin sent */
export function restoreRedirect(shown) {
  const status = Number(shown.headers.get("Seawall-Redirect"));
  return override(new Response(shown.body, { status, headers: shown.headers }), { url: shown.url });
}

/**
 * Stands for a redirect that the browser has followed by itself, and whose status it has hidden.
 * @param {string} from
 * @param {string} to
 * @returns {Response}
 */
export function hiddenRedirect(from, to) {
  return override(new Response(null, { status: 303, headers: { Location: to, "Seawall-Redirect": "hidden" } }), { url: from });
}

/**
 * Reports whether a response is a redirect of unknown status. After a 307 or 308, the write is yet to be made.
 * @param {Response} response
 */
export function isHiddenRedirect(response) {
  return response.type === "opaqueredirect" || response.headers.get("Seawall-Redirect") === "hidden";
}

/**
 * Returns the request that follows a redirect, by the rules of the Fetch standard's HTTP-redirect fetch.
 * @param {Request} request
 * @param {Response} redirect
 * @returns {Promise<Request>}
 */
export async function redirected(request, redirect) {
  const url = new URL(redirect.headers.get("Location") ?? "", redirect.url), headers = new Headers(request.headers);
  if (!/^https?:$/.test(url.protocol)) throw new TypeError("Seawall: a redirect leads to another scheme");
  if (url.origin !== new URL(request.url).origin) {
    for (const name of ["Authorization", "Seawall-Token"]) headers.delete(name);
  }
  let { method } = request;
  if (redirect.status === 303 ? method !== "HEAD" : redirect.status < 303 && method === "POST") {
    method = "GET";
    for (const name of ["Encoding", "Language", "Location", "Type"]) headers.delete(`Content-${name}`);
  }
  const body = method === "GET" || method === "HEAD" ? null : await request.clone().arrayBuffer();
  return new Request(url, { ...settingsOf(request), method, headers, body });
}
