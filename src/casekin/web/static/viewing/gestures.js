// Mouse, touch and keys on a viewer's picture.

import { clamp } from "./stage.js";

const SHORTEST_DRAG = 6;
const SCROLL_A_SLICE = 30;
const KEY_STEP = 30;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function listenForGestures(viewer) {
  const { stage } = viewer;
  const { canvas } = stage;
  const pointers = new Map();
  const pointOf = (event) => [event.offsetX, event.offsetY];
  const gap = ([x, y], [otherX, otherY]) => Math.hypot(x - otherX, y - otherY);
  let tool;
  let start;
  let scrolled = 0;

  canvas.addEventListener("pointerdown", (event) => {
    if (!stage.picture) return;
    viewer.hint.remove();
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, (start = pointOf(event)));
    const panning = pointers.size > 1 || event.button === 1 || event.shiftKey;
    tool = event.button === 2 ? "window" : panning ? "pan" : viewer.tool;
    stage.draft = null;
  });

  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
    if (!before) return;
    pointers.set(event.pointerId, now);
    const moved = now.map((place, axis) => (place - before[axis]) / pointers.size);
    const other = [...pointers.values()].find((point) => point !== now);
    if (other) stage.zoom(gap(now, other) / (gap(before, other) || 1), other);
    else if (tool === "region") {
      stage.draft = gap(start, now) < SHORTEST_DRAG ? null : stage.boxBetween(start, now);
      stage.redraw();
    } else stage[tool](...moved);
  });

  for (const ending of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(ending, (event) => {
      pointers.delete(event.pointerId);
      const box = stage.draft;
      stage.draft = null;
      stage.redraw();
      if (ending === "pointerup" && box?.[2] && box[3]) viewer.onRegion(box);
    });
  }

  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("dblclick", () => viewer.reset());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    if (viewer.stack?.slices.length > 1 && !event.ctrlKey) {
      // As in a PACS viewer. A touchpad sends many small steps, which add up to a slice.
      scrolled += event.deltaY;
      if (Math.abs(scrolled) < SCROLL_A_SLICE) return;
      viewer.goTo(viewer.place + Math.sign(scrolled));
      scrolled = 0;
    } else {
      stage.zoom(Math.exp(-clamp(event.deltaY, -40, 40) / 200), pointOf(event));
    }
  });

  canvas.addEventListener("keydown", (event) => {
    const action =
      stage.picture && !event.ctrlKey && !event.metaKey && !event.altKey && keyAction(event.key);
    if (!action) return;
    event.preventDefault();
    action();
  });

  function keyAction(key) {
    if (key in ARROWS) {
      const [right, down] = ARROWS[key].map((sign) => sign * KEY_STEP);
      return () =>
        viewer.tool === "window" ? stage.window(right, down) : stage.pan(-right, -down);
    }
    const share = (part) => stage.middle.map((half) => half * part);
    return {
      "+": () => stage.zoom(1.25),
      "=": () => stage.zoom(1.25),
      "-": () => stage.zoom(0.8),
      0: () => viewer.reset(),
      PageUp: () => viewer.goTo(viewer.place - 1),
      PageDown: () => viewer.goTo(viewer.place + 1),
      Enter: () => viewer.onRegion?.(stage.boxBetween(share(0.5), share(1.5))),
    }[key];
  }
}
