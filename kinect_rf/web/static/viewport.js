// The transform between the input's pixels and the viewport's CSS pixels: orientation, zoom, pan.
const MAX_ZOOM = 24;

export function clamp(value, min, max) {
  return Math.max(min, Math.min(value, max));
}

/** Return the box [x0, y0, x1, y1] that has two opposite corners at the given points. */
export function createBox([xa, ya], [xb, yb]) {
  return [Math.min(xa, xb), Math.min(ya, yb), Math.max(xa, xb), Math.max(ya, yb)];
}

function transformPoint(matrix, [x, y]) {
  const point = matrix.transformPoint({ x, y });
  return [point.x, point.y];
}

export class Viewport {
  imageSize = [640, 480];
  matrix = new DOMMatrix();
  #element;
  #onChange;
  #rotation = 0;
  #mirrored = false;
  #zoom = 1; // 1 fits the image
  #pan = [0, 0]; // from the viewport's centre to the image's, in CSS pixels

  constructor(element, onChange) {
    this.#element = element;
    this.#onChange = onChange;
    new ResizeObserver(() => this.#updateMatrix()).observe(element);
  }

  /** Fit an image that is upright after a clockwise `rotation`, and then a flip if `mirrored`. */
  setImage(imageSize, { rotation, mirrored }) {
    this.imageSize = imageSize;
    this.#rotation = rotation;
    this.#mirrored = mirrored;
    this.#element.style.setProperty("--aspect-ratio", this.#getUprightSize().join(" / "));
    this.resetZoom();
  }

  resetZoom() {
    this.#zoom = 1;
    this.#updateMatrix();
  }

  /** Zoom by `factor` about the viewport point `anchor`, and move that point to `target`. */
  zoomAndPan(factor, anchor = this.#getCentre(), target = anchor) {
    const zoom = clamp(this.#zoom * factor, 1, MAX_ZOOM);
    this.#pan = this.#getCentre().map(
      (centre, axis) => target[axis] - centre + ((centre + this.#pan[axis] - anchor[axis]) * zoom) / this.#zoom,
    );
    this.#zoom = zoom;
    this.#updateMatrix();
  }

  getEventPoint({ clientX, clientY }) {
    const { left, top } = this.#element.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  toImagePoint(point) {
    return transformPoint(this.matrix.inverse(), point);
  }

  toViewportPoint(point) {
    return transformPoint(this.matrix, point);
  }

  toViewportBox([x0, y0, x1, y1]) {
    return createBox(this.toViewportPoint([x0, y0]), this.toViewportPoint([x1, y1]));
  }

  #getUprightSize() {
    return this.#rotation % 180 ? this.imageSize.toReversed() : this.imageSize;
  }

  #getCentre() {
    const { width, height } = this.#element.getBoundingClientRect();
    return [width / 2, height / 2];
  }

  #updateMatrix() {
    const centre = this.#getCentre();
    const size = this.#getUprightSize();
    const scale = this.#zoom * 2 * Math.min(centre[0] / size[0], centre[1] / size[1]);
    this.#pan = this.#pan.map((offset, axis) => {
      const limit = Math.abs((scale * size[axis]) / 2 - centre[axis]);
      return this.#zoom === 1 ? 0 : clamp(offset, -limit, limit);
    });
    this.matrix = new DOMMatrix()
      .translate(centre[0] + this.#pan[0], centre[1] + this.#pan[1])
      .scale(this.#mirrored ? -scale : scale, scale)
      .rotate(this.#rotation)
      .translate(-this.imageSize[0] / 2, -this.imageSize[1] / 2);
    this.#onChange();
  }
}
