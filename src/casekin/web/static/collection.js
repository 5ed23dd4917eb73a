// What the index holds, kept up to date while the page is open.

import { forgetThumbnails, get } from "./api.js";

const SECONDS_BETWEEN_LOOKS = 3;
const GREY = "#949faf";

/** The answer of /api/collection, once it has been loaded. */
export const collection = {};

export async function loadCollection() {
  Object.assign(collection, await get("collection"));
  forgetThumbnails();
}

export function colourOf(value, colours = collection.colours) {
  return Object.hasOwn(colours, value) ? colours[value] : GREY;
}

/** Call `changed` when the index has, or when a server that was unreachable is back. */
export function watchCollection(changed) {
  let lost = false;
  async function look() {
    try {
      if (!document.hidden && ((await get("state")).state !== collection.state || lost)) {
        const before = collection.state;
        await loadCollection();
        lost = false;
        changed(before !== undefined && before !== collection.state);
      }
    } catch {
      lost = true; // whatever the user does next will say so
    }
    setTimeout(look, SECONDS_BETWEEN_LOOKS * 1000);
  }
  setTimeout(look, SECONDS_BETWEEN_LOOKS * 1000);
}
