// These are the types that an app sees.
export {};

/**
 * What onUpdate is told. A figure is missing whenever it is not known.
 * @typedef {object} Answer
 * @property {"challenge"|"early"|"waiting"|"admitted"|"lapsed"|"closed"|"busy"|"reconnecting"} state
 * @property {number} [ahead] How many are ahead. While reconnecting, it is the last that was known.
 * @property {number} [eta_seconds] The likely wait.
 * @property {[number, number]} [eta_range] The shortest and the longest likely wait, in seconds.
 * @property {number} [opens_in_seconds] How long it is until the line opens.
 * @property {string} [opens_at] When the line opens, in RFC 3339.
 * @property {boolean} [no_place] The line could not give the visitor a place yet.
 * @property {boolean} [crowded] That is because the visitor's address holds all the places that it may.
 * @property {string} [lane] The lane in which a code has bought the place.
 * @property {boolean} [sold_out] The line is closed because the sale is sold out.
 * @property {number} [progress] How much of a proof of work is done, from 0 to 1.
 * @property {boolean} [paused] Nobody is being admitted.
 * @property {string} [message] The operator's message, as plain text.
 * @property {string} [reference] The visitor's name, for support.
 * @property {string} [reason] Why the state is busy or reconnecting: a Seawall-Reason, "network" or "challenge_failed".
 * @property {number} [poll_seconds] How long it is until the next poll.
 * @property {string} [ticket]
 * @property {string} [token]
 */

/**
 * @typedef {object} RoomOptions
 * @property {string} [origin] Where Seawall is. By default, that is where this file came from.
 * @property {(answer: Answer) => void} [onUpdate] Is called after each poll, even one that failed.
 * @property {() => string | null | undefined | Promise<string | null | undefined>} [bearer] Gives the login token, if there is one.
 * @property {() => string | null | undefined} [code] Gives the visitor's presale code, if there is one. It is asked before each poll.
 * @property {HTMLElement} [challengeElement] Where a challenge shows its progress or its widget. By default, a widget floats over the page.
 * @property {AbortSignal} [signal] Stops all waiting and sending for good, and keeps the place.
 */

/**
 * What onReceipt is told of a write that the buffer has stored.
 * @typedef {object} Receipt
 * @property {string} receipt The write's ID, for support.
 * @property {string} url Where the receipt is.
 * @property {"queued"|"unknown"|"reconnecting"|"done"|"failed"|"in_doubt"} state
 */

/**
 * @typedef {object} FetchOptions
 * @property {(receipt: Receipt) => void} [onReceipt] Is called when the buffer has stored the write, and whenever its state changes.
 */

/** @typedef {"closed"|"lapsed"|"login_required"|"code_required"|"code_invalid"|"not_found"|"left"|"account_changed"|"ended"|"unavailable"} Reason */

/** @typedef {"answered"|"queued"|"not_sent"|"unknown"} Outcome */
