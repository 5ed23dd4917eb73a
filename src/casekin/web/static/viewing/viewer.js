// A case's pictures with their tools: zoom, pan, window and level, slices, and perhaps a region.

import { picture } from "../api.js";
import { h } from "../dom.js";
import { iconButton } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import { listenForGestures } from "./gestures.js";
import { clamp, Stage, WHOLE, YELLOW } from "./stage.js";

const TOOLS = {
  region: ["Region", "Drag a box to search with that part"],
  pan: ["Pan", "Drag to move the picture"],
  window: ["Window", "Drag across for the width, and down for the level"],
};

/** What a result draws on its query. */
export function queryMarks({ result, area_colours, glow }) {
  const areas = (result.areas ?? []).map(({ box }, place) => ({
    box,
    colour: area_colours[place],
    name: place < 9 ? String(place + 1) : "",
  }));
  return {
    boxes: [...(result.region ? [{ box: result.region, colour: YELLOW }] : []), ...areas],
    glow,
  };
}

export class Viewer {
  stack = null;
  place = 0;
  #marks = {};
  #fullRange = false;
  #fetching = false;
  #shownAs = null;

  /** With `onRegion`, a box can be dragged out. `extras` go at the end of the tools. */
  constructor(name, { onRegion, onSlice, onView, extras } = {}) {
    Object.assign(this, { onRegion, onSlice });
    this.stage = new Stage((view) => {
      this.#showView(view);
      onView?.(view);
    });
    this.stage.canvas.ariaLabel = name;
    this.notice = h("p", { class: "notice", role: "status" });
    this.hint = h("p", { class: "hint" }, TOOLS.region[1]);
    this.zoom = h("span", { class: "zoom" });
    this.element = h(
      "div",
      { class: "viewer", role: "group", "aria-label": name },
      h("div", { class: "stage" }, this.stage.canvas, this.notice, this.hint, this.#windowing()),
      this.#slicing(),
      this.#tools(extras),
    );
    this.#choose(onRegion ? "region" : "pan");
    this.#showView(WHOLE);
    listenForGestures(this);
  }

  show(stack, place = stack.first) {
    this.stack = stack;
    this.#marks = {};
    // The last case's picture must not stand under this one's name.
    this.stage.picture = this.#shownAs = null;
    this.slider.max = stack.slices.length - 1;
    this.slider.parentElement.hidden = stack.slices.length < 2;
    this.goTo(place);
  }

  /** Draw boxes and a glow on one slice. */
  async mark(place, { boxes, glow } = {}) {
    const marks = (this.#marks = { place, boxes });
    this.#paint();
    if (!glow) return;
    const image = h("img", { src: glow });
    await image.decode();
    marks.glow = image;
    this.#paint();
  }

  goTo(place) {
    const { length } = this.stack.slices;
    this.slider.value = this.place = clamp(place, 0, length - 1);
    this.slice.textContent = `${this.place + 1} / ${length}`;
    this.onSlice?.();
    this.#paint();
    this.#fetch();
  }

  reset() {
    this.stage.change(WHOLE);
  }

  /** Take another viewer's view, without telling it back. */
  follow(view) {
    this.stage.view = view;
    this.#showView(view);
    this.stage.redraw();
  }

  /** One request at a time, so that a fast slider skips slices and does not queue them. */
  async #fetch() {
    if (this.#fetching) return;
    const slice = this.stack.slices[this.place];
    const window = this.#fullRange ? "full" : "saved";
    if (slice === this.#shownAs?.slice && window === this.#shownAs.window) return;
    this.element.ariaBusy = this.#fetching = true;
    const found = await picture(slice.path, { frame: slice.frame, window }).catch((error) => ({
      notice: error.message,
    }));
    this.element.ariaBusy = this.#fetching = false;
    if (this.stack.slices.includes(slice)) {
      this.stage.picture?.bitmap.close();
      this.stage.picture = found.bitmap ? found : null;
      this.notice.textContent = found.notice;
      this.#shownAs = { slice, window };
      this.#paint();
    }
    this.#fetch();
  }

  #paint() {
    const { place, boxes = [], glow = null } = this.#marks;
    const here = this.#shownAs && this.#shownAs.slice === this.stack.slices[place];
    Object.assign(this.stage, here ? { boxes, glow } : { boxes: [], glow: null }).redraw();
  }

  #choose(tool) {
    this.tool = this.element.dataset.tool = tool;
    for (const button of this.element.querySelectorAll("button[data-tool]")) {
      button.ariaPressed = button.dataset.tool === tool;
    }
  }

  #showView({ zoom, level, width }) {
    this.zoom.textContent = `${zoom.toFixed(1)}×`;
    this.level.value = level;
    this.width.value = width;
  }

  #tools(extras) {
    const tools = Object.entries(TOOLS)
      .filter(([tool]) => tool !== "region" || this.onRegion)
      .map(([tool, [text, title]]) => {
        const onclick = () => this.#choose(tool);
        return h(
          "button",
          { "data-tool": tool, "aria-label": text, title, onclick },
          icon(tool),
          h("span", {}, text),
        );
      });
    return h(
      "div",
      { class: "tools" },
      h("div", { class: "segments" }, tools),
      extras,
      h(
        "div",
        { class: "row end" },
        iconButton("minus", "Zoom out", () => this.stage.zoom(2 / 3)),
        this.zoom,
        iconButton("plus", "Zoom in", () => this.stage.zoom(1.5)),
        iconButton("reset", "Reset the view", () => this.reset()),
      ),
    );
  }

  #windowing() {
    const slider = (name, max) => {
      const oninput = (event) => this.stage.change({ [name]: event.target.valueAsNumber });
      return h("input", { type: "range", min: 0, max, step: 0.01, oninput });
    };
    const onchange = (event) => {
      this.#fullRange = event.target.checked;
      this.#fetch();
    };
    const title = "Show all of the file's values, not only the window that it was saved with";
    [this.level, this.width] = [slider("level", 1), slider("width", 2)];
    return h(
      "div",
      { class: "windowing" },
      h("label", {}, "Level", this.level),
      h("label", {}, "Width", this.width),
      h("label", { title }, h("input", { type: "checkbox", onchange }), "Full range"),
    );
  }

  #slicing() {
    const oninput = () => this.goTo(this.slider.valueAsNumber);
    this.slider = h("input", { type: "range", min: 0, "aria-label": "Slice", oninput });
    this.slice = h("span");
    this.slicing = h("div", { class: "slicing", hidden: true }, "Slice", this.slider, this.slice);
    return this.slicing;
  }
}
