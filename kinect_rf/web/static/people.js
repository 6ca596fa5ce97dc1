// Pure functions that assign boxes ({ label, box, person }) to people. A person has at most one
// box of each label, and may have no head.
const MAX_REACH = 6; // between the centres of one person's boxes, in sides of the larger box

export function getCentre([x0, y0, x1, y1]) {
  return [(x0 + x1) / 2, (y0 + y1) / 2];
}

/** Return the person numbers in `boxes`, in ascending order. */
export function listPeople(boxes) {
  const people = new Set(boxes.map(({ person }) => person));
  people.delete(null);
  return [...people].sort((a, b) => a - b);
}

export function getUnusedPerson(boxes) {
  const people = listPeople(boxes);
  let person = 1;
  while (people.includes(person)) person++;
  return person;
}

function findBoxIndex(boxes, person, label) {
  return person === null ? -1 : boxes.findIndex((each) => each.person === person && each.label === label);
}

function getLongerSide([x0, y0, x1, y1]) {
  return Math.max(x1 - x0, y1 - y0);
}

/**
 * Return the person for a box that is not in `boxes`. Among those in reach who lack its label,
 * that is `preferredPerson`, or else the nearest; with none, it is a new person.
 */
export function inferPerson(boxes, { label, box }, preferredPerson = null) {
  const [x, y] = getCentre(box);
  const candidates = boxes
    .filter(({ person }) => person !== null && findBoxIndex(boxes, person, label) < 0)
    .map((other) => {
      const [otherX, otherY] = getCentre(other.box);
      const reach = MAX_REACH * Math.max(getLongerSide(box), getLongerSide(other.box));
      return { person: other.person, distance: Math.hypot(x - otherX, y - otherY), reach };
    })
    .filter(({ distance, reach }) => distance <= reach)
    .sort((a, b) => a.distance - b.distance);
  const match = candidates.find(({ person }) => person === preferredPerson) ?? candidates[0];
  return match?.person ?? getUnusedPerson(boxes);
}

/** Give `boxes[index]` to `person`. If they have a box of that label, the two swap people. */
export function assignPerson(boxes, index, person) {
  const selected = boxes[index];
  const displacedIndex = findBoxIndex(boxes, person, selected.label);
  const result = boxes.with(index, { ...selected, person });
  if (displacedIndex < 0) return result;
  return result.with(displacedIndex, { ...boxes[displacedIndex], person: selected.person });
}

/** Relabel `boxes[index]`. If it becomes its person's other hand, the two hands swap sides. */
export function assignLabel(boxes, index, label) {
  const selected = boxes[index];
  const relabelled = { ...selected, label };
  const displacedIndex = findBoxIndex(boxes, selected.person, label);
  if (displacedIndex >= 0 && label !== "head" && selected.label !== "head") {
    return boxes.with(index, relabelled).with(displacedIndex, { ...boxes[displacedIndex], label: selected.label });
  }
  const others = boxes.toSpliced(index, 1);
  const keepsPerson = displacedIndex < 0 && listPeople(others).includes(selected.person);
  return boxes.with(index, keepsPerson ? relabelled : { ...relabelled, person: inferPerson(others, relabelled) });
}
