// The query and one match, side by side.

import { current, go, link, searchLink } from "../address.js";
import { fill, h } from "../dom.js";
import { percent } from "../format.js";
import { keyOf, markButtons } from "../parts/cards.js";
import { iconButton, tick } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { heading } from "./heading.js";
import { indexedStack } from "./stacks.js";
import { YELLOW } from "./stage.js";
import { queryMarks, Viewer } from "./viewer.js";

/** All that can be compared, in the order in which it is stepped through. */
function listed({ results, answer, areas }) {
  const titled = [
    ...results.map((match, place) => ({ match, title: `Match ${place + 1} of ${results.length}` })),
    ...answer.rivals.map((match) => ({ match, title: "Competing label" })),
    ...(areas ?? []).flatMap(({ similar }, place) =>
      similar.map((match) => ({ match, title: `Like area ${place + 1}` })),
    ),
  ];
  const keys = titled.map(({ match }) => keyOf(match));
  return titled.filter((_, place) => keys.indexOf(keys[place]) === place);
}

export function comparison() {
  const linked = tick("Move both together", null, { checked: true });
  const tie = (other) => (view) => linked.control.checked && other().follow(view);
  const left = new Viewer("The query", { onView: tie(() => right) });
  const right = new Viewer("The match", { onView: tie(() => left) });
  const [leftHeading, rightHeading] = [h("header"), h("header")];
  const [steps, actions] = [h("div", { class: "row" }), h("div", { class: "row end" })];
  const close = () => go({ compare: null });
  const element = h(
    "dialog",
    { class: "compare", "aria-label": "Compare" },
    h(
      "div",
      { class: "toolbar" },
      h("button", { onclick: close }, icon("close"), "Close"),
      steps,
      linked,
      actions,
    ),
    h("section", { class: "pane" }, leftHeading, left.element),
    h("section", { class: "pane" }, rightHeading, right.element),
  );
  element.addEventListener("cancel", (event) => {
    event.preventDefault();
    close();
  });
  let entries = [];

  const placeNow = () =>
    entries.findIndex(({ match }) => keyOf(match) === current().params.get("compare"));

  /** Steps replace the address, so that Back returns to the list. */
  function step(by) {
    const entry = element.open && entries[placeNow() + by];
    if (entry) location.replace(link({ compare: keyOf(entry.match) }));
  }

  async function update(query, presented, signal) {
    entries = presented ? listed(presented.result) : [];
    const place = placeNow();
    if (place < 0) return element.close();
    const { match, title } = entries[place];
    const stack = await indexedStack(match.id, signal);
    const stepper = (name, label, by) =>
      iconButton(name, label, () => step(by), {
        "data-key": name,
        "aria-disabled": String(!entries[place + by]),
      });
    fill(steps, stepper("previous", "Previous match", -1), stepper("next", "Next match", 1));
    const onward = { class: "button primary", href: searchLink({ image: match.id }) };
    fill(actions, markButtons(match), h("a", onward, icon("search"), "Search from this case"));
    const similarity = h(
      "span",
      { class: "similarity" },
      "Similarity ",
      h("b", {}, percent(match.similarity)),
    );
    fill(leftHeading, heading("Query", query));
    fill(rightHeading, heading(title, stack, match.similarity != null && similarity));
    if (!element.open) {
      element.showModal();
      const shown = query.placeOf(presented.result.frame);
      left.show(query, shown);
      left.mark(shown, queryMarks(presented));
      [left, right].forEach((viewer) => viewer.reset());
    }
    right.show(stack);
    const boxed = match.box && match.box.join() !== presented.crops[match.id].join();
    right.mark(stack.first, { boxes: boxed ? [{ box: match.box, colour: YELLOW }] : [] });
  }

  return { element, update, step };
}
