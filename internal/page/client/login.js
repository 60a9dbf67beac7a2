/**
 * Reads the claims of a login token. The token is not checked, since they serve only to notice a change.
 * @param {string | null | undefined} bearer
 * @returns {{sub?: unknown, exp?: unknown}}
 */
function claimsOf(bearer) {
  try {
    return JSON.parse(atob(String(bearer).split(".")[1].replaceAll("-", "+").replaceAll("_", "/"))) ?? {};
  } catch {
    return {};
  }
}

/** @param {string | null | undefined} bearer @returns {string | null} the account that a login token names */
export function loginOf(bearer) {
  const { sub } = claimsOf(bearer);
  return typeof sub === "string" ? sub : null;
}

/** An app may drop a login token this long before it expires. */
const EXPIRY_MARGIN_MS = 60_000;

/** @param {string | null | undefined} bearer @returns {number} the time from which an app may take the token to have expired */
export function expiryOf(bearer) {
  const { exp } = claimsOf(bearer);
  return typeof exp === "number" ? exp * 1000 - EXPIRY_MARGIN_MS : Infinity;
}
