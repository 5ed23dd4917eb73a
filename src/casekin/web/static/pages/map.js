// The collection as a map, coloured by a column, with the current search on it.

import { hasQuery, searchLink, searchParams } from "../address.js";
import { get } from "../api.js";
import { collection, colourOf } from "../collection.js";
import { fill, h, svg } from "../dom.js";
import { count, findings, number } from "../format.js";
import { thumb } from "../parts/cards.js";
import { choice } from "../parts/controls.js";
import { columns } from "../parts/filters.js";
import { methodChoice, methodInUse } from "../parts/options.js";
import { load, loading, notes } from "../parts/states.js";

const SIDE = 1000;
const MARGIN = 56;
const VALUES_LISTED = 24;
/** Shapes tell values apart where colours do not. */
const SHAPES = [
  "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0",
  "M-.9-.9h1.8v1.8h-1.8z",
  "M0-1.3L1.2.9h-2.4z",
  "M0-1.3L1.3 0L0 1.3L-1.3 0z",
  "M0 1.3L1.2-.9h-2.4z",
];
const CAUTION = "Cases that look alike lie close together. The gaps between groups mean little.";

export function mapPage() {
  const [controls, body] = [h("div", { class: "row end" }), h("div", { class: "map" })];
  const header = h("header", {}, h("h1", {}, "Map"), h("p", {}, CAUTION), controls);

  function update(params, signal) {
    const usual = collection.info.label_column ? "label" : (columns()[0] ?? "");
    const column = params.get("colour") ?? usual;
    fill(controls, column && choice("Colour by", "colour", columns(), { usual }), methodChoice());
    const waiting = loading("Drawing the map…", "The first time, this takes some seconds.");
    return load(body, waiting, signal, async () => {
      const [map, places] = await Promise.all([
        get("map", { method: methodInUse(), column }, signal),
        hasQuery(params) && get("map/places", searchParams(), signal).catch((error) => ({ error })),
      ]);
      return drawn(map, places);
    });
  }

  return { element: h("div", { class: "page filling" }, header, body), update };
}

function drawn({ cases, points, colours }, places) {
  const values = Object.keys(colours);
  const radius = Math.min(9, Math.max(4, 140 / Math.sqrt(points.length)));
  const symbol = (value, transform) => {
    const d = SHAPES[Math.max(0, values.indexOf(value)) % SHAPES.length];
    return svg("path", { d, transform, fill: value ? colourOf(value, colours) : "#4a5568" });
  };
  const preview = h(
    "div",
    { class: "preview" },
    h("p", {}, "Point at a case to see it. Click to search with it."),
  );
  const dots = points.map(({ image, at, value }) => {
    const onpointerenter = () =>
      fill(preview, thumb(image), h("p", {}, findings(value).join(", ")));
    const dot = symbol(findings(value)[0], `${translation(at)} scale(${radius})`);
    return svg("a", { href: searchLink({ image }), tabindex: -1, onpointerenter }, dot);
  });
  const top = SIDE * Math.min(...points.map(({ at }) => at[1]));
  const viewBox = [-MARGIN, top - MARGIN, SIDE + 2 * MARGIN, SIDE - 2 * top + 2 * MARGIN].join(" ");
  const frame = { class: "plot", viewBox, role: "img" };
  const plot = svg(
    "svg",
    { ...frame, "aria-label": `A map of ${count(points.length, "case")}` },
    dots,
  );
  if (places.matches) plot.append(searchMarks(places, radius));

  let singled = null;
  function single(value) {
    singled = singled === value ? null : value;
    points.forEach((point, place) => {
      dots[place].classList.toggle(
        "faint",
        singled !== null && !findings(point.value).includes(singled),
      );
    });
    fill(legend, entries());
  }
  const entries = () =>
    values.slice(0, VALUES_LISTED).map((value) =>
      h(
        "button",
        {
          "aria-pressed": String(singled === value),
          "data-key": value,
          onclick: () => single(value),
        },
        svg("svg", { class: "swatch", viewBox: "-1.5 -1.5 3 3" }, symbol(value)),
        h("span", {}, value),
        h(
          "small",
          {},
          number(points.filter((point) => findings(point.value).includes(value)).length),
        ),
      ),
    );
  const legend = h("div", { class: "values", role: "group", "aria-label": "Legend" }, entries());
  const remarks = [
    values.length > VALUES_LISTED &&
      `${count(values.length - VALUES_LISTED, "more value")} are not listed.`,
    points.length < cases &&
      `This is a sample of ${number(points.length)} of ${count(cases, "case")}.`,
    places.matches && "The cross is the query, and the rings are its matches.",
  ];
  const footnotes = remarks.filter(Boolean).map((text) => h("p", { class: "footnote" }, text));
  const failed = places.error && notes([`The query is not on the map. ${places.error.message}`]);
  return [plot, h("aside", {}, preview, legend, footnotes, failed)];
}

const translation = ([x, y]) => `translate(${x * SIDE} ${y * SIDE})`;

function searchMarks({ query, matches }, radius) {
  const rings = matches.map((at) => svg("circle", { r: radius * 1.9, transform: translation(at) }));
  const cross = "M-30 0h20M10 0h20M0-30v20M0 10v20";
  const marked =
    query &&
    svg(
      "g",
      { class: "here", transform: translation(query) },
      svg("path", { d: cross, class: "halo" }),
      svg("path", { d: cross }),
      svg("text", { y: -36 }, "Query"),
    );
  return svg("g", { class: "search-marks" }, rings, marked);
}
