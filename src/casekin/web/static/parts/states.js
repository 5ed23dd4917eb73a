// Saying that something is loading, empty, done or wrong.

import { fill, h } from "../dom.js";
import { iconButton } from "./controls.js";

const SECONDS_SHOWN = 5;

const toasts = document.getElementById("toast");
let hiding;

/** The server's messages set commands in backquotes. */
export function prose(text) {
  return text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
}

const spinner = () => h("span", { class: "spinner" });

export function loading(title, text = "") {
  const words = [h("h2", {}, title), h("p", {}, text)];
  return h("div", { class: "state loading", role: "status" }, spinner(), words);
}

export function empty(title, text, ...actions) {
  return h("div", { class: "state" }, h("h2", {}, title), h("p", {}, prose(text)), actions);
}

export function failure(error, retry) {
  const back = h("button", { onclick: () => history.back() }, "Go back");
  const again = retry && h("button", { onclick: retry }, "Try again");
  const afresh = h("a", { class: "button", href: "#/search" }, "Start afresh");
  const actions = h("div", { class: "row" }, error.status ? [back, afresh] : again);
  const element =
    error.status === 401
      ? empty(
          "This page needs its link",
          "Open the link that `casekin serve` printed in the terminal. It is new each time " +
            "casekin starts; once it has been opened, bookmarks work too.",
        )
      : empty("That did not work", error.message, actions);
  element.role = "alert";
  return element;
}

/** Show `waiting` in `place` until `work` has made its content, or else what went wrong. */
export async function load(place, waiting, signal, work) {
  fill(place, waiting);
  try {
    const content = await work();
    if (!signal.aborted) fill(place, content);
  } catch (error) {
    if (!signal.aborted)
      fill(
        place,
        failure(error, () => load(place, waiting, signal, work)),
      );
  }
}

export function notes(lines) {
  const items = lines.map((line) => h("li", {}, prose(line)));
  return items.length ? h("ul", { class: "notes" }, items) : null;
}

export function toast(text) {
  say(h("p", {}, text));
  hiding = setTimeout(say, SECONDS_SHOWN * 1000);
}

/** An error stays until it is dismissed. */
export async function whileSaying(text, work) {
  say(h("p", {}, spinner(), text));
  try {
    await work();
    say();
  } catch (error) {
    const dismiss = iconButton("close", "Dismiss", () => say());
    say(h("p", { class: "wrong", role: "alert" }, h("span", {}, prose(error.message)), dismiss));
  }
}

function say(content) {
  clearTimeout(hiding);
  fill(toasts, content);
}
