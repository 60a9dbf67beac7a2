/**
 * Returns the account that a login token names. The token is not checked, since the name serves
 * only to notice a change.
 * @param {string | null | undefined} bearer
 * @returns {string | null}
 */
export function loginOf(bearer) {
  try {
    const { sub } = JSON.parse(atob(String(bearer).split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
    return typeof sub === "string" ? sub : null;
  } catch {
    return null;
  }
}
