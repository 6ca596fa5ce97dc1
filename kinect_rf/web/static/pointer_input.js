// Mouse, pen and touch input on the viewport. A drag only updates the editor's draft; it becomes
// an edit on release, so an interrupted gesture changes nothing.
import { findBoxesAt, findDragTarget } from "./hit_test.js";
import { clamp, createBox } from "./viewport.js";

const MIN_BOX_SIDE_PX = 3; // in the input's pixels; the other distances are in CSS pixels
const HIT_TOLERANCE_PX = { mouse: 7, touch: 16 };
const DRAG_THRESHOLD_PX = { mouse: 3, touch: 6 };
const WHEEL_ZOOM_PER_PX = 0.002;
const TRACKPAD_PINCH_ZOOM_PER_PX = 0.01;
const WHEEL_LINE_PX = 30;

function getDeviceType(event) {
  return event.pointerType === "touch" ? "touch" : "mouse";
}

function getDistance([xa, ya], [xb, yb]) {
  return Math.hypot(xa - xb, ya - yb);
}

function getMidpoint([xa, ya], [xb, yb]) {
  return [(xa + xb) / 2, (ya + yb) / 2];
}

export class PointerInput {
  #element;
  #viewport;
  #editor;
  #pointers = new Map(); // pointerId -> last point
  #drag = null; // { start, target, hasMoved }
  #isPanning = false;

  constructor(element, viewport, editor) {
    this.#element = element;
    this.#viewport = viewport;
    this.#editor = editor;
    element.addEventListener("pointerdown", (event) => this.#onPointerDown(event));
    element.addEventListener("pointermove", (event) => this.#onPointerMove(event));
    element.addEventListener("pointerup", (event) => this.#onPointerUp(event));
    element.addEventListener("pointercancel", (event) => this.#releasePointer(event));
    element.addEventListener("lostpointercapture", (event) => this.#releasePointer(event));
    element.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    element.addEventListener("contextmenu", (event) => event.preventDefault());
    editor.addEventListener("reset", () => (this.#drag = null));
  }

  get isDragging() {
    return this.#drag !== null;
  }

  #cancelDrag() {
    this.#drag = null;
    this.#editor.setDraft(null);
  }

  #getViewportBoxes() {
    return this.#editor.boxes.map(({ box }) => this.#viewport.toViewportBox(box));
  }

  #findTarget(event, point) {
    if (event.shiftKey || this.#editor.isDrawArmed) return null;
    const tolerance = HIT_TOLERANCE_PX[getDeviceType(event)];
    return findDragTarget(this.#getViewportBoxes(), point, tolerance, this.#editor.selectedIndex);
  }

  #onPointerDown(event) {
    if (!this.#editor.isFrameVisible) return;
    const point = this.#viewport.getEventPoint(event);
    this.#element.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, point);
    this.#isPanning = event.button !== 0 || this.#pointers.size > 1;
    if (this.#isPanning) this.#cancelDrag();
    else this.#drag = { start: point, target: this.#findTarget(event, point), hasMoved: false };
  }

  #onPointerMove(event) {
    const point = this.#viewport.getEventPoint(event);
    const previous = this.#pointers.get(event.pointerId);
    if (!previous) return this.#updateCursor(event, point);
    this.#pointers.set(event.pointerId, point);
    if (this.#isPanning) return this.#panAndPinch(event.pointerId, previous, point);
    const drag = this.#drag;
    if (!drag) return;
    drag.hasMoved ||= getDistance(drag.start, point) >= DRAG_THRESHOLD_PX[getDeviceType(event)];
    if (drag.hasMoved) this.#editor.setDraft({ index: drag.target?.index ?? null, box: this.#computeBox(point) });
  }

  #onPointerUp(event) {
    const drag = this.#drag;
    if (drag && this.#pointers.has(event.pointerId)) {
      if (!drag.hasMoved) {
        const tolerance = HIT_TOLERANCE_PX[getDeviceType(event)];
        this.#editor.cycleSelection(findBoxesAt(this.#getViewportBoxes(), drag.start, tolerance));
      } else {
        const [x0, y0, x1, y1] = this.#editor.draft.box;
        const isMove = drag.target && !drag.target.corner;
        if (isMove || Math.min(x1 - x0, y1 - y0) >= MIN_BOX_SIDE_PX) this.#editor.commitDraft();
      }
    }
    this.#releasePointer(event);
  }

  #releasePointer(event) {
    if (this.#pointers.delete(event.pointerId)) this.#cancelDrag();
  }

  #panAndPinch(pointerId, previous, point) {
    const [, other] = [...this.#pointers].find(([id]) => id !== pointerId) ?? [];
    if (!other) return this.#viewport.zoomAndPan(1, previous, point);
    const factor = Math.max(getDistance(point, other), 1) / Math.max(getDistance(previous, other), 1);
    this.#viewport.zoomAndPan(factor, getMidpoint(previous, other), getMidpoint(point, other));
  }

  #onWheel(event) {
    event.preventDefault();
    if (this.#drag) return;
    const point = this.#viewport.getEventPoint(event);
    const unitPx = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
    const [deltaX, deltaY] = [event.deltaX * unitPx, event.deltaY * unitPx];
    if (event.shiftKey) return this.#viewport.zoomAndPan(1, point, [point[0] - (deltaX || deltaY), point[1]]);
    if (event.altKey) return this.#viewport.zoomAndPan(1, point, [point[0], point[1] - deltaY]);
    const factor = Math.exp(-deltaY * (event.ctrlKey ? TRACKPAD_PINCH_ZOOM_PER_PX : WHEEL_ZOOM_PER_PX));
    this.#viewport.zoomAndPan(factor, point, [point[0] - deltaX, point[1]]);
  }

  #updateCursor(event, point) {
    const target = this.#editor.isFrameVisible ? this.#findTarget(event, point) : null;
    this.#element.style.cursor = target ? (target.corner ? "cell" : "move") : "";
  }

  /** Return the dragged box, in whole pixels of the input, for a pointer at `point`. */
  #computeBox(point) {
    const viewport = this.#viewport;
    const size = viewport.imageSize;
    const snapToImage = (imagePoint) => imagePoint.map((value, axis) => clamp(Math.round(value), 0, size[axis]));
    const { target } = this.#drag;
    const [start, end] = [viewport.toImagePoint(this.#drag.start), viewport.toImagePoint(point)];
    if (!target) return createBox(snapToImage(start), snapToImage(end));

    const { box } = this.#editor.boxes[target.index];
    const offset = end.map((value, axis) => Math.round(value - start[axis]));
    if (!target.corner) {
      const clamped = offset.map((value, axis) => clamp(value, -box[axis], size[axis] - box[axis + 2]));
      return box.map((value, side) => value + clamped[side % 2]);
    }
    const corner = snapToImage(viewport.toImagePoint(target.corner));
    const opposite = corner.map((value, axis) => box[axis] + box[axis + 2] - value);
    return createBox(opposite, snapToImage(corner.map((value, axis) => value + offset[axis])));
  }
}
