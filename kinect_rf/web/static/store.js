// The session's frames, with local edits, undo, and synchronization with the server.
// Frames are immutable: { boxes, confirmed, revision, is_edited }.
//
// Events: "change" (any state), "edit" (a frame's content changed, locally or not),
// "replace" (a local view of frame `detail` is obsolete), "conflict" (an edit was rejected),
// "sync" (the server answered), "expire" (the server has another session).
import { HttpError } from "./api.js";

const POLL_INTERVAL_MS = 1000;
const RANKING_POLL_INTERVAL_MS = 300;
const HTTP_CONFLICT = 409;
const HTTP_GONE = 410;

export class SessionStore extends EventTarget {
  session = null; // the last response of GET /api/session
  frames = [];
  unsavedIndices = new Set();
  conflicts = new Map(); // frame index -> { frame: the rejected local version, reason }
  syncError = null;
  isExpired = false;
  #api;
  #undoStack = [];
  #unacknowledged = null; // { index, frame } of a PUT that has had no response
  #queue = Promise.resolve();

  constructor(api) {
    super();
    this.#api = api;
  }

  get hasPendingEdits() {
    return this.unsavedIndices.size > 0 || this.conflicts.size > 0;
  }

  async runPollLoop() {
    while (!this.isExpired) {
      await this.#synchronize(() => this.#fetchSession());
      const intervalMs = this.session?.is_ranking ? RANKING_POLL_INTERVAL_MS : POLL_INTERVAL_MS;
      await new Promise((resolve) => setTimeout(resolve, intervalMs));
    }
  }

  /** Apply `changes` ({ boxes, confirmed }, both optional) to a frame, as one undo step. */
  editFrame(index, changes) {
    const { boxes, confirmed } = this.frames[index];
    this.#undoStack.push({ index, boxes, confirmed });
    this.#applyEdit(index, changes);
  }

  /** Revert the last edit, and return its frame index, or undefined if there is none. */
  undoEdit() {
    if (!this.#undoStack.length) return undefined;
    const { index, ...changes } = this.#undoStack.pop();
    this.#applyEdit(index, changes);
    return index;
  }

  resolveConflict(index, useLocalVersion) {
    const { boxes, confirmed } = this.conflicts.get(index).frame;
    this.conflicts.delete(index);
    if (useLocalVersion) this.editFrame(index, { boxes, confirmed });
    this.#persistPendingEdits();
    this.#emit("change");
  }

  /** Save all edits, write the bag, and return the server's summary. */
  exportBag() {
    return this.#enqueue(async () => {
      await this.#saveEdits();
      if (this.conflicts.size) throw new Error("resolve the conflict first");
      return this.#api.exportBag();
    });
  }

  #emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  #applyEdit(index, changes) {
    const frame = this.frames[index];
    const hasNewBoxes = changes.boxes !== undefined && changes.boxes !== frame.boxes;
    this.frames[index] = { ...frame, ...changes, is_edited: frame.is_edited || hasNewBoxes };
    this.unsavedIndices.add(index);
    this.#persistPendingEdits();
    this.#emit("edit");
    this.#emit("change");
    this.#synchronize();
  }

  /** Run requests one at a time, so that responses are applied in order. */
  #enqueue(task) {
    const result = this.#queue.then(task);
    this.#queue = result.catch(() => {});
    return result;
  }

  #synchronize(afterSave) {
    return this.#enqueue(async () => {
      if (this.isExpired || (!afterSave && this.syncError)) return; // the poll loop retries
      try {
        await this.#saveEdits();
        await afterSave?.();
        this.syncError = null;
      } catch (error) {
        if (error.status === HTTP_GONE) this.isExpired = true;
        else this.syncError = error;
      }
      if (this.isExpired) return this.#emit("expire");
      if (!this.syncError) this.#emit("sync");
      this.#emit("change");
    });
  }

  async #saveEdits() {
    while (this.unsavedIndices.size) {
      // A PUT with no response may have been applied. It is idempotent, so it is repeated as it
      // was; sending a later edit first would conflict with this tab's own revision.
      const [nextIndex] = this.unsavedIndices;
      const { index, frame } = (this.#unacknowledged ??= { index: nextIndex, frame: this.frames[nextIndex] });
      try {
        const { frame: savedFrame } = await this.#api.putFrame(index, frame);
        const isLatest = this.frames[index] === frame;
        this.frames[index] = isLatest ? savedFrame : { ...this.frames[index], revision: savedFrame.revision };
        if (isLatest) this.unsavedIndices.delete(index);
      } catch (error) {
        if (!(error instanceof HttpError && error.body.frame)) throw error;
        const reason = error.status === HTTP_CONFLICT ? "it was changed in another tab" : error.message;
        this.conflicts.set(index, { frame: this.frames[index], reason });
        this.unsavedIndices.delete(index);
        this.#replaceFrame(index, error.body.frame);
        this.#emit("conflict");
      }
      this.#unacknowledged = null;
      this.#persistPendingEdits();
    }
  }

  async #fetchSession() {
    const session = await this.#api.getSession();
    const isFirstResponse = this.session === null;
    if (!isFirstResponse && session.id !== this.session.id) {
      this.isExpired = true;
      return;
    }
    this.session = session;
    this.#api.sessionId = session.id;
    session.frames.forEach((frame, index) => {
      if (index >= this.frames.length) this.frames.push(frame);
      else if (frame.revision > this.frames[index].revision && !this.unsavedIndices.has(index)) {
        this.#replaceFrame(index, frame);
      }
    });
    if (isFirstResponse) this.#restorePendingEdits();
  }

  #replaceFrame(index, frame) {
    this.frames[index] = frame;
    // Undoing an older local edit would overwrite the other tab's work.
    this.#undoStack = this.#undoStack.filter((step) => step.index !== index);
    this.#emit("edit");
    this.#emit("replace", index);
  }

  // Edits that the server does not have survive a reload of this tab, keyed by session id.
  #persistPendingEdits() {
    const entries = [
      ...[...this.conflicts].map(([index, { frame }]) => [index, frame]),
      ...[...this.unsavedIndices].map((index) => [index, this.frames[index]]),
    ];
    sessionStorage.setItem(this.session.id, JSON.stringify(entries));
  }

  #restorePendingEdits() {
    for (const [index, frame] of JSON.parse(sessionStorage.getItem(this.session.id)) ?? []) {
      if (index >= this.frames.length) continue;
      this.frames[index] = frame;
      this.unsavedIndices.add(index);
    }
  }
}
