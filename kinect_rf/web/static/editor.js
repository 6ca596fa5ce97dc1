// The editing state of this tab (current frame, selection, draft) and the operations on it.
// Events: "change" (any state), "reset" (a gesture in progress is obsolete).
import { assignLabel, assignPerson, getUnusedPerson, inferPerson, listPeople } from "./people.js";

export class Editor extends EventTarget {
  frameIndex = null;
  visibleFrameIndex = null; // of the depth image that has loaded
  selectedIndex = null;
  nextLabel = "head";
  isDrawArmed = false; // the next drag draws, even inside another box
  draft = null; // { index, box } during a drag; index is null for a new box
  #isSelectionNew = false; // the selected box was just drawn, so a label applies to the next one
  #lastPerson = null;
  #store;

  constructor(store) {
    super();
    this.#store = store;
    store.addEventListener("replace", ({ detail: index }) => index === this.frameIndex && this.showFrame(index));
    store.addEventListener("conflict", () => this.showFrame([...store.conflicts.keys()][0]));
    store.addEventListener("sync", () => this.frameIndex === null && this.showFrame(this.#findUnconfirmed(0) ?? 0));
  }

  get boxes() {
    return this.#store.frames[this.frameIndex]?.boxes ?? [];
  }

  get selectedBox() {
    return this.boxes[this.selectedIndex] ?? null;
  }

  get isFrameVisible() {
    return this.frameIndex !== null && this.visibleFrameIndex === this.frameIndex;
  }

  /** Whether `setLabel` relabels the selected box, rather than setting the next one's label. */
  get isRelabelling() {
    return this.selectedIndex !== null && !this.#isSelectionNew;
  }

  showFrame(index) {
    if (!this.#store.frames[index]) return;
    this.frameIndex = index;
    this.draft = this.#lastPerson = null;
    this.dispatchEvent(new Event("reset"));
    this.selectBox(null);
  }

  selectBox(index, isNew = false) {
    this.selectedIndex = index;
    this.#isSelectionNew = isNew;
    this.isDrawArmed = false;
    this.#lastPerson = this.selectedBox?.person ?? this.#lastPerson;
    this.#emitChange();
  }

  /** Select the first of `indices`, or the one after the selected box if that is among them. */
  cycleSelection(indices) {
    const position = indices.indexOf(this.selectedIndex);
    const nextPosition = position >= 0 && this.#isSelectionNew ? position : position + 1;
    this.selectBox(indices[nextPosition % indices.length] ?? null);
  }

  setDraft(draft) {
    this.draft = draft;
    this.#emitChange();
  }

  commitDraft() {
    const { index, box } = this.draft;
    this.draft = null;
    if (index === null) {
      const drawn = { label: this.nextLabel, box };
      this.#setBoxes([...this.boxes, { ...drawn, person: inferPerson(this.boxes, drawn, this.#lastPerson) }]);
      return this.selectBox(this.boxes.length - 1, true);
    }
    if (String(box) !== String(this.boxes[index].box)) {
      this.#setBoxes(this.boxes.with(index, { ...this.boxes[index], box }));
    }
    this.selectBox(index, this.#isSelectionNew && index === this.selectedIndex);
  }

  setLabel(label) {
    this.nextLabel = label;
    if (!this.isRelabelling) {
      this.selectedIndex = null;
      this.isDrawArmed = true;
    } else if (label !== this.selectedBox.label) {
      this.#setBoxes(assignLabel(this.boxes, this.selectedIndex, label));
    }
    this.#emitChange();
  }

  setPerson(person) {
    if (!this.selectedBox || person === this.selectedBox.person) return;
    if (!listPeople(this.boxes).includes(person) && person !== getUnusedPerson(this.boxes)) return;
    this.#lastPerson = person;
    this.#setBoxes(assignPerson(this.boxes, this.selectedIndex, person));
  }

  setNewPerson() {
    this.setPerson(getUnusedPerson(this.boxes));
  }

  deleteBox() {
    if (!this.selectedBox) return;
    const boxes = this.boxes.toSpliced(this.selectedIndex, 1);
    this.selectBox(null);
    this.#setBoxes(boxes);
  }

  undoEdit() {
    this.selectBox(null);
    this.showFrame(this.#store.undoEdit());
  }

  /** Confirm the current frame with `boxes`, if its image is displayed, and show the next one. */
  confirmFrame(boxes = this.boxes) {
    if (!this.isFrameVisible) return;
    this.selectBox(null);
    this.#store.editFrame(this.frameIndex, { boxes, confirmed: true });
    this.showFrame(this.#findUnconfirmed(this.frameIndex));
  }

  /** Resolve the oldest conflict, and show the next one, or else the frame that was resolved. */
  resolveConflict(useLocalVersion) {
    const [index, nextIndex] = this.#store.conflicts.keys();
    if (index === undefined) return;
    this.selectBox(null);
    this.#store.resolveConflict(index, useLocalVersion);
    this.showFrame(nextIndex ?? index);
  }

  #findUnconfirmed(startIndex) {
    const { frames } = this.#store;
    return frames.map((_, offset) => (startIndex + offset) % frames.length).find((index) => !frames[index].confirmed);
  }

  #setBoxes(boxes) {
    this.#store.editFrame(this.frameIndex, { boxes });
  }

  #emitChange() {
    this.dispatchEvent(new Event("change"));
  }
}
