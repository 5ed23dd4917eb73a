// A stack is a case to look through: its slices, each with its picture and its search.

import { get } from "../api.js";
import { fileName } from "../format.js";

export async function indexedStack(id, signal) {
  const { record, slices, viewer_url } = await get(`images/${encodeURIComponent(id)}`, {}, signal);
  const placeOf = (frame) =>
    slices.findIndex((slice) => slice.image === record.id && slice.frame === frame);
  return {
    name: fileName(record.path),
    path: record.path,
    columns: record.columns,
    viewerUrl: viewer_url,
    slices: slices.map(({ image, frame }) => ({
      path: `images/${image}`,
      frame,
      search: { image, frame: record.frames > 1 ? frame : null },
    })),
    first: placeOf(record.frame),
    placeOf,
  };
}

async function uploadedStack(id, signal) {
  const path = `uploads/${encodeURIComponent(id)}`;
  const { name, frames, columns } = await get(path, {}, signal);
  return {
    name,
    path: name,
    columns,
    slices: Array.from({ length: frames }, (_, frame) => ({
      path,
      frame,
      search: { frame: frames > 1 ? frame : null },
    })),
    first: Math.floor(frames / 2),
    placeOf: (frame) => frame,
  };
}

export function queryStack(params, signal) {
  return params.has("upload")
    ? uploadedStack(params.get("upload"), signal)
    : indexedStack(params.get("image"), signal);
}
