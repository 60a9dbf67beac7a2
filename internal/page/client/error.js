/** @import { Reason } from "./types.js" */

/** Says why a call cannot go on. */
export class RoomError extends Error {
  /** @param {Reason} reason @param {{cause?: unknown}} [options] */
  constructor(reason, options) {
    super(`Seawall: ${reason}`, options);
    this.name = "RoomError";
    /** @type {Reason} */
    this.reason = reason;
  }
}
