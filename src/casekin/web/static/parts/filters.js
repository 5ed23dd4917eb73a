// Filtering by any column. The filters lie in the address under `name`, as COLUMN=VALUE.

import { current, go } from "../address.js";
import { get } from "../api.js";
import { collection } from "../collection.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { chip, menu } from "./controls.js";
import { load } from "./states.js";

const filtersUnder = (name) => current().params.getAll(name);
const setFilters = (name, filters) => go({ [name]: [...new Set(filters)], page: null });

/** The columns, with the likeliest to be wanted first. */
export function columns() {
  const place = (column) =>
    column === "label" ? -1 : /^(path|patient)$|_uid$/.test(column) ? 1 : 0;
  return collection.info.columns.toSorted((a, b) => place(a) - place(b));
}

export function toggleFilter(name, filter) {
  const filters = filtersUnder(name);
  const others = filters.filter((one) => one !== filter);
  setFilters(name, filters.includes(filter) ? others : [...filters, filter]);
}

export function filterChips(name) {
  return filtersUnder(name).map((filter) => {
    const text = filter.replace(/!?=/, (sign) => (sign === "=" ? " is " : " is not "));
    return chip(text, `Remove the filter ${text}`, () => toggleFilter(name, filter));
  });
}

export function filterMenu(name) {
  const option = (value, text = value) => h("option", { value }, text);
  const column = h(
    "select",
    { "aria-label": "Column" },
    columns().map((one) => option(one)),
  );
  const sign = h("select", { "aria-label": "Test" }, option("=", "is"), option("!=", "is not"));
  const part = h("input", {
    type: "search",
    placeholder: "Find a value",
    "aria-label": "Find a value",
  });
  const list = h("div", { class: "values" });
  const element = menu("filter", "Filter", h("div", { class: "row" }, column, sign), part, list);
  let listing = new AbortController();

  function valueButton({ value, cases }) {
    function onclick() {
      setFilters(name, [...filtersUnder(name), column.value + sign.value + value]);
      element.open = false;
      element.querySelector("summary").focus();
    }
    return h("button", { onclick }, h("span", {}, value), h("small", {}, number(cases)));
  }

  function listValues() {
    listing.abort();
    const { signal } = (listing = new AbortController());
    load(list, null, signal, async () => {
      const found = await get("values", { column: column.value, containing: part.value }, signal);
      const more = found.total - found.values.length;
      const rest = more
        ? `${number(more)} more. Type to find one.`
        : !found.total && "No such value.";
      return [found.values.map(valueButton), rest && h("p", {}, rest)];
    });
  }

  element.addEventListener("toggle", () => (element.open ? listValues() : fill(list)));
  part.addEventListener("input", listValues);
  column.addEventListener("change", () => {
    part.value = "";
    listValues();
  });
  element.hidden = !column.length;
  return element;
}
