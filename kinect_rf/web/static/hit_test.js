// Find the box or corner under a pointer. Coordinates and tolerances are in the viewport's pixels.
const MIN_MOVE_AREA_SIDE = 24; // corner handles extend into a box only if it is larger than this

function containsPoint([x0, y0, x1, y1], [x, y], margin) {
  return x0 - margin <= x && x <= x1 + margin && y0 - margin <= y && y <= y1 + margin;
}

function getArea([x0, y0, x1, y1]) {
  return (x1 - x0) * (y1 - y0);
}

/** Return the corner of `box` whose handle contains `point`, or null. */
function findCorner(box, point, tolerance) {
  const corner = [0, 1].map((axis) => {
    const [low, high] = [box[axis], box[axis + 2]];
    const inset = Math.max(1, Math.min((high - low - MIN_MOVE_AREA_SIDE) / 2, tolerance));
    if (low - tolerance <= point[axis] && point[axis] <= low + inset) return low;
    return high - inset <= point[axis] && point[axis] <= high + tolerance ? high : null;
  });
  return corner.includes(null) ? null : corner;
}

/** Return the indices of the boxes that contain `point`, or else are near it, smallest first. */
export function findBoxesAt(boxes, point, tolerance) {
  const indices = [...boxes.keys()].sort((a, b) => getArea(boxes[a]) - getArea(boxes[b]));
  const containing = indices.filter((index) => containsPoint(boxes[index], point, 0));
  return containing.length ? containing : indices.filter((index) => containsPoint(boxes[index], point, tolerance));
}

/** Return what a drag from `point` changes: { index, corner }, with a null corner for a move. */
export function findDragTarget(boxes, point, tolerance, selectedIndex) {
  const indices = findBoxesAt(boxes, point, tolerance);
  const prefersSelected =
    selectedIndex !== null && (indices.includes(selectedIndex) || findCorner(boxes[selectedIndex], point, tolerance));
  const index = prefersSelected ? selectedIndex : indices[0];
  return index === undefined ? null : { index, corner: findCorner(boxes[index], point, tolerance) };
}
