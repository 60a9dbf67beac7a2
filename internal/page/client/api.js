// Seawall's client for single-page apps. Room.fetch is like fetch, and waits in line when the
// API asks for a token. docs/apps.md is its manual.
//
// Seawall serves the files of this folder as one module, which exports only what this file does.
// So each import stands on one line and renames nothing, no two files declare the same name, and
// no file uses another's names while it loads.

export { RoomError } from "./error.js";
export { Room, outcomeOf } from "./room.js";
