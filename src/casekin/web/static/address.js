// The address holds the whole state, as #/page?name=value, so that Back and bookmarks work.

/** What belongs to one query, and goes when another is chosen. */
const OF_ONE_QUERY = ["image", "upload", "frame", "region", "mark", "patient", "compare"];
const SENT_AS_THEY_ARE = [
  ...["image", "upload", "frame", "region", "patient", "where", "k", "method", "distance"],
  ...["visual", "same_patient", "areas"],
];

export function current() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page: page || "search", params: new URLSearchParams(query) };
}

/** This address with some changes. Null, false and "" remove a name; a list repeats it. */
export function link(changes = {}, page = current().page) {
  const { params } = current();
  for (const [name, values] of Object.entries(changes)) {
    params.delete(name);
    for (const value of [values].flat()) {
      if (value != null && value !== false && value !== "") params.append(name, value);
    }
  }
  return `#/${page}${params.size ? `?${params}` : ""}`;
}

export function go(changes, page) {
  location.hash = link(changes, page);
}

/** A search with another query, and the same options. */
export function searchLink(query) {
  const cleared = Object.fromEntries(OF_ONE_QUERY.map((name) => [name, null]));
  return link({ ...cleared, ...query }, "search");
}

export const hasQuery = (params) => params.has("image") || params.has("upload");

/** Marks are kept in the order in which they were made, which is what undo needs. */
export function marks() {
  return current()
    .params.getAll("mark")
    .map((mark) => mark.split("-"))
    .filter(([kind]) => ["like", "unlike"].includes(kind))
    .map(([kind, id]) => ({ kind, id: Number(id) }));
}

export function setMarks(changed) {
  go({ mark: changed.map(({ kind, id }) => `${kind}-${id}`), compare: null });
}

export const isMarked = (kind, id) => marks().some((mark) => mark.kind === kind && mark.id === id);

export function toggleMark(kind, id) {
  const others = marks().filter((mark) => mark.id !== id);
  setMarks(isMarked(kind, id) ? others : [...others, { kind, id }]);
}

export function undoMark() {
  setMarks(marks().slice(0, -1));
}

/** The API's parameters for the search in the address. */
export function searchParams() {
  const sent = [...current().params].filter(([name]) => SENT_AS_THEY_ARE.includes(name));
  return new URLSearchParams([...sent, ...marks().map(({ kind, id }) => [kind, id])]);
}
