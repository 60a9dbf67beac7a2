// Says in words what a room's status means.
import { count, duration, moment, number } from "./format.js";
import { feedOldness } from "./page.js";

/** @import { Room } from "../types.js" */
/** @import { Feed } from "./feed.js" */
/** @import { Oldness } from "./page.js" */
/** @import { Tone } from "./parts.js" */

// A replica reads a line, or hears that it is unchanged, several times in this time.
const OLD_SECONDS = 5;

/** @param {Room} room @param {Feed<any>} feed which has brought it @returns {Oldness | undefined} */
export function roomOldness(room, feed) {
  if (room.unknown) return { why: "This replica has not read the line yet." };
  const age = room.age_seconds ?? 0, seconds = age + feed.ageSeconds, ofFeed = feedOldness(feed);
  if (ofFeed) return { why: ofFeed.why, seconds };
  if (!room.reachable || age > OLD_SECONDS) return { why: "The line cannot be read.", seconds };
  return room.recovering ? { why: "The line is being rebuilt." } : undefined;
}

/** @type {Record<string, [string, Tone]>} */
const MODES = {
  running: ["Running", "good"], paused: ["Paused", "warn"], draining: ["No new joins", "warn"], closed: ["Closed", ""],
  sold_out: ["Sold out", ""], off: ["Off", "warn"], observing: ["Only observing", "warn"],
};

/** @param {Room} room @param {boolean} old @returns {[string, Tone]} */
export function modeLabel(room, old) {
  if (room.unknown) return ["Unknown", ""];
  const [label, tone] = room.mode === "running" && room.limited_by === "opening" ? ["Not open yet", /** @type {Tone} */ ("")] : MODES[room.mode] ?? [room.mode, ""];
  return old ? [`Last seen: ${label.toLowerCase()}`, ""] : [label, tone];
}

/** @param {Room} room */
export const isOver = (room) => room.mode === "closed" || room.mode === "sold_out";

/** Returns the number of visitors without a seat, called or not. @param {Room} room */
export const inLine = (room) => room.waiting + room.standing;

/** @param {string | undefined} time @param {number} now @returns {number} 0 if it is not in the future */
export const secondsUntil = (time, now) => time ? Math.max(Date.parse(time) - now, 0) / 1000 : 0;

/**
 * Returns what a newcomer would have to wait. An estimate is given only for a line that moves.
 * @param {Room} room
 * @param {number} now
 * @param {{wait_seconds: number, waiting: number, opens_at?: string}} [lane] the general lane by default
 */
export function wait(room, now, lane = room) {
  if (room.mode === "off" || room.mode === "observing") return "None";
  if (isOver(room) || room.mode === "draining") return "No entry";
  if (room.mode === "paused" && !room.emergency) return "Until resumed";
  if (room.limited_by === "redis") return "Unknown";
  const untilOpening = secondsUntil(lane.opens_at ?? room.opens_at, now);
  if (untilOpening) return `${duration(Math.max(lane.wait_seconds, untilOpening))} or more`;
  if (room.seats === 0 && !room.emergency) return "Unknown";
  if (lane.wait_seconds > 0) return `About ${duration(Math.max(lane.wait_seconds, 1))}`;
  if (["capacity", "pods", "guard"].includes(room.limited_by)) return "Until a seat is free";
  return lane.waiting > 0 ? "A moment" : "None";
}

/** Says what keeps the next visitor out. @param {Room} room @param {number} now */
export function why(room, now) {
  const taken = `${number(room.inside)} inside, and ${count(room.held, "seat")} held for visitors who have been called`;
  if (room.limited_by === "redis") return "The line stands still until it can be read again. Everyone keeps their place.";
  if (room.mode === "off") return "The room is off, so everyone goes straight in.";
  if (room.mode === "observing") return "The room only counts visitors, and everyone goes straight in.";
  if (room.emergency) return "Visitors are admitted at the emergency rate, whatever the capacity.";
  if (room.mode === "sold_out") return `Visitors are told that it is sold out${room.overrides.out_of_stock ? ", since your site has said so" : ""}. Those inside can finish.`;
  if (room.mode === "closed") return "Visitors are told that the room is closed. Those inside can finish.";
  if (room.mode === "paused") return "Nobody is admitted while the room is paused. Visitors keep their places, and others can join.";
  switch (room.limited_by) {
    case "opening":
      return room.opens_at && secondsUntil(room.opens_at, now)
        ? `The room opens in ${duration(secondsUntil(room.opens_at, now))}, on ${moment(room.opens_at)}.` : "Those who wait are in a lane that has not opened yet.";
    case "capacity": return `Every seat is taken: ${taken}.`;
    case "pods": return room.seats === 0 ? "No pod is ready, so nobody is admitted." : `The ready pods can carry no more: ${taken}.`;
    case "guard": return room.seats === 0 ? "A guard has stopped admission, to protect your site." : "A guard is slowing admission, to protect your site.";
    case "rate": return "Visitors are admitted as fast as the rate allows.";
    case "operator": return "An operator has stopped admission.";
    default: return room.mode === "draining" ? "Nobody can join, and those in line are still admitted." : "Nothing holds visitors back.";
  }
}
