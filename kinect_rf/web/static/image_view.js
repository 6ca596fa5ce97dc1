// Renders the viewport: the depth and tint images, the boxes, and the lines within each person.
import { getElement, resizeChildren, setText } from "./dom.js";
import { getCentre } from "./people.js";

const TAG_SUFFIXES = { head: "", hand: "H", left_hand: "L", right_hand: "R" };
const TAG_HEIGHT_PX = 16;

function createBoxElement() {
  const element = Object.assign(document.createElement("div"), { className: "box" });
  element.append(Object.assign(document.createElement("span"), { className: "tag" }));
  return element;
}

/** Return [root, hand] pairs. The root is the person's head, or their first hand if headless. */
function listLinks(boxes) {
  return boxes.flatMap((hand) => {
    const parts = boxes.filter(({ person }) => person !== null && person === hand.person);
    const root = parts.find(({ label }) => label === "head") ?? parts[0];
    return root && root !== hand ? [[root, hand]] : [];
  });
}

export class ImageView {
  hasFailed = false; // the current depth image did not load
  #context;
  #depthIndex = null; // of the last request
  #tintUrl = null;

  /** `context` is { api, store, editor, viewport }. */
  constructor(context, onChange) {
    this.#context = context;
    const { store, editor, viewport } = context;
    const [depth, tint] = [getElement("depth"), getElement("tint")];
    depth.addEventListener("load", () => {
      if (!depth.complete) return; // a later request has replaced this one
      this.hasFailed = false;
      editor.visibleFrameIndex = this.#depthIndex;
      viewport.setImage([depth.naturalWidth, depth.naturalHeight], store.session);
    });
    depth.addEventListener("error", () => {
      this.hasFailed = true;
      onChange();
    });
    tint.addEventListener("load", () => tint.classList.remove("stale"));
    tint.addEventListener("error", () => tint.classList.add("stale"));
    store.addEventListener("sync", () => {
      if (this.hasFailed && depth.complete) this.#depthIndex = null;
      if (tint.complete && !tint.naturalWidth) this.#tintUrl = null;
    });
  }

  render() {
    const { store, editor, viewport } = this.#context;
    this.#requestImages();
    getElement("viewport").ariaBusy = String(!editor.isFrameVisible);
    getElement("viewport").classList.toggle("failed", this.hasFailed);
    // The server renders the tint, so it does not match edits that cannot be saved.
    getElement("tint").hidden = store.syncError !== null && store.unsavedIndices.has(editor.frameIndex);
    getElement("layers").style.transform = viewport.matrix.toString();

    const { draft } = editor;
    const boxes = [...editor.boxes];
    const selectedIndex = draft ? (draft.index ?? boxes.length) : editor.selectedIndex;
    if (draft) boxes[selectedIndex] = { label: editor.nextLabel, person: null, ...boxes[selectedIndex], box: draft.box };
    this.#renderBoxes(boxes, selectedIndex);
    this.#renderLinks(boxes, boxes[selectedIndex]?.person);
  }

  #requestImages() {
    const { api, store, editor } = this.#context;
    const index = editor.frameIndex;
    if (index !== this.#depthIndex) {
      this.#depthIndex = index;
      this.#tintUrl = editor.visibleFrameIndex = null;
      getElement("depth").src = api.getDepthUrl(index);
      getElement("tint").classList.add("stale");
    }
    const tintUrl = api.getTintUrl(index, store.frames[index].revision);
    if (tintUrl !== this.#tintUrl) getElement("tint").src = this.#tintUrl = tintUrl;
  }

  #renderBoxes(boxes, selectedIndex) {
    const { store, viewport } = this.#context;
    resizeChildren(getElement("boxes"), boxes.length, createBoxElement).forEach((element, index) => {
      const { label, box, person } = boxes[index];
      const [x0, y0, x1, y1] = viewport.toViewportBox(box);
      Object.assign(element.style, { left: `${x0}px`, top: `${y0}px`, width: `${x1 - x0}px`, height: `${y1 - y0}px` });
      element.style.setProperty("--colour", store.session.colours[label]);
      element.dataset.label = label;
      element.classList.toggle("selected", index === selectedIndex);
      element.classList.toggle("at-top", y0 < TAG_HEIGHT_PX);
      setText(element.firstChild, `${person ?? "?"}${TAG_SUFFIXES[label]}`);
    });
  }

  #renderLinks(boxes, selectedPerson) {
    const { store, viewport } = this.#context;
    const svg = getElement("links");
    const links = listLinks(boxes);
    const createLine = () => document.createElementNS(svg.namespaceURI, "line");
    resizeChildren(svg, links.length, createLine).forEach((line, index) => {
      const [root, hand] = links[index];
      const [[x1, y1], [x2, y2]] = [root, hand].map(({ box }) => viewport.toViewportPoint(getCentre(box)));
      for (const [name, value] of Object.entries({ x1, y1, x2, y2 })) line.setAttribute(name, value);
      line.style.setProperty("--colour", store.session.colours[hand.label]);
      line.classList.toggle("selected", hand.person === selectedPerson);
    });
  }
}
