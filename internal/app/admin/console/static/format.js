// Puts numbers and times into words. Nothing above zero is rounded to zero.

const LOCALE = "en-GB";
const whole = new Intl.NumberFormat(LOCALE, { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat(LOCALE, { maximumSignificantDigits: 2 });
const dayAndTime = new Intl.DateTimeFormat(LOCALE, {
  weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short",
});
const exactDayAndTime = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeStyle: "long" });
const timeOfDay = new Intl.DateTimeFormat(LOCALE, { timeStyle: "long" });

/** The browser's time zone, in which every time is shown and typed. */
export const zoneId = timeOfDay.resolvedOptions().timeZone;
export const zone = zoneId.replaceAll("_", " ");

/** @param {number} n */
export const number = (n) => (n < 10 ? small : whole).format(n);

/** @param {number} n @param {string} noun one whose plural ends in s */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => `${number(100 * share)}%`;

/** @param {string | number} time */
export const moment = (time) => dayAndTime.format(new Date(time));

/** @param {string | number} time */
export const exactMoment = (time) => exactDayAndTime.format(new Date(time));

/** @param {string | number} time */
export const clock = (time) => timeOfDay.format(new Date(time));

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return "under 1 s";
  if (seconds < 119.5) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60), hours = Math.round(minutes / 60);
  if (minutes < 60) return `${minutes} min`;
  if (hours < 48) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return `${number(Math.floor(hours / 24))} days${hours % 24 ? ` ${hours % 24} h` : ""}`;
}

/** @param {number} perSecond */
const inPeriods = (perSecond) => Object.entries({ "a second": 1, "a minute": 60, "an hour": 3600, "a day": 86400 })
  .map(([period, seconds]) => ({ period, n: perSecond * seconds })).filter(({ n }) => n > 0.999999);

/** A rate that was measured, in the shortest period that has at least one. @param {number} perSecond */
export function pace(perSecond) {
  const [first] = inPeriods(perSecond);
  return first ? `${number(first.n)} ${first.period}` : perSecond > 0 ? "under 1 a day" : "0";
}

/** A rate that was set, in the shortest period in which it is a whole number. @param {number} perSecond */
export function rate(perSecond) {
  const exact = inPeriods(perSecond).find(({ n }) => Math.abs(n - Math.round(n)) < 1e-6);
  return exact ? `${number(exact.n)} ${exact.period}` : pace(perSecond);
}

/** Makes a sentence of a detail from the API. @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1) + (/[.!?]$/.test(text) ? "" : ".");
