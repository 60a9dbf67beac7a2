// The app of the client's browser tests. Each test runs a few statements in this page.
const settings = new URLSearchParams(location.search);
const { Room, outcomeOf } = await import(settings.get("client"));
const api = settings.get("api"), name = settings.get("room");
const realFetch = window.fetch;

/** @type {{matches: RegExp, change: (send: () => Promise<Response>) => Promise<Response>}[]} */
const faults = [];
/** @type {{url: string, at: number}[]} */
const sent = [];

window.fetch = (resource, init) => {
  const url = String(resource.url ?? resource), send = () => realFetch(resource, init);
  sent.push({ url, at: performance.now() });
  const next = faults.findIndex(({ matches }) => matches.test(url));
  return next < 0 ? send() : faults.splice(next, 1)[0].change(send);
};

/** @param {Response | Error | string | undefined} result @returns {Promise<string>} what a test compares */
async function describe(result) {
  if (result instanceof Response) {
    const body = result.headers.get("Seawall-Reason") ?? (result.type === "opaqueredirect" ? "opaque" : await result.text());
    return [outcomeOf?.(result), result.status, result.redirected && "redirected", body].filter(Boolean).join(" ");
  }
  return result instanceof Error ? `${outcomeOf?.(result)} ${result.reason ?? result.name}` : "done";
}

Object.assign(window, {
  api,
  realFetch,
  outcomeOf,
  /** @type {object[]} */
  updates: [],
  /** @type {Record<string, string>} The description of each call that has ended. */
  results: {},
  /** @type {Record<string, unknown>} The value or the error itself. */
  values: {},

  /** @param {object} [options] */
  newRoom: (options) => new Room(name, { origin: api, onUpdate: (answer) => window.updates.push(answer), ...options }),
  /** @param {string} path @returns {string} the URL of a path of this test's shop */
  at: (path) => `${api}/${name}${path}`,
  /** @param {string} [path] @param {RequestInit} [init] */
  order: (path = "/order", init = {}) => window.room.fetch(window.at(path), { method: "POST", body: "one seat", ...init }),
  /** @param {string} entry */
  stored: (entry) => localStorage.getItem(`${api}/.seawall/rooms/${name}/${entry}`),
  polls: () => sent.filter(({ url }) => url.endsWith("/poll")),
  /** @param {string} part @returns {object[]} the requests whose URL has this part */
  sent: (part) => sent.filter(({ url }) => url.includes(part)),

  /** Notes the end of a call under a label. @param {string} label @param {Promise<unknown>} call */
  async begin(label, call) {
    window.values[label] = await call.catch((error) => error);
    window.results[label] = await describe(window.values[label]);
  },

  /** Makes the next matching request fail before it is sent. @param {RegExp} matches */
  failNext: (matches) => faults.push({ matches, change: () => Promise.reject(new TypeError("offline")) }),

  /** Holds back the response to the next matching request, until window.release is called. @param {RegExp} matches */
  holdNext(matches) {
    window.release = undefined;
    const hold = (response) => new Promise((resolve) => (window.release = () => resolve(response)));
    faults.push({ matches, change: (send) => send().then(hold) });
  },

  /** Holds back the answer to the poll that admits, until window.release is called. */
  holdAdmission() {
    window.release = undefined;
    async function change(send) {
      const response = await send();
      if ((await response.clone().json()).state === "admitted") await new Promise((resolve) => (window.release = resolve));
      else faults.push({ matches: /poll/, change });
      return response;
    }
    faults.push({ matches: /poll/, change });
  },

  /** Resolves when the polls that have begun have ended. */
  pollsEnded: () => navigator.locks.request(`${api}/.seawall/rooms/${name}/`, () => {}),
});
window.room = window.newRoom();
