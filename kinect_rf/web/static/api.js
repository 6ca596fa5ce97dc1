// HTTP client. Every request carries the page's token, and the id of the session that it loaded.
const REQUEST_TIMEOUT_MS = 15_000;

export class HttpError extends Error {
  constructor(response, body) {
    super(body.error ?? response.statusText);
    this.status = response.status;
    this.body = body;
  }
}

export class ApiClient {
  sessionId = null;
  #token = new URLSearchParams(location.search).get("token");

  getSession() {
    return this.#sendRequest("GET", "session");
  }

  putFrame(index, { boxes, confirmed, revision }) {
    return this.#sendRequest("PUT", `frames/${index}`, { body: JSON.stringify({ boxes, confirmed, revision }) });
  }

  exportBag() {
    return this.#sendRequest("POST", "finish", { signal: null }); // a large bag may exceed the timeout
  }

  getDepthUrl(index) {
    return this.#buildUrl(`frames/${index}/depth.jpg`);
  }

  getTintUrl(index, revision) {
    return this.#buildUrl(`frames/${index}/tint.png`, { revision });
  }

  #buildUrl(path, parameters = {}) {
    const entries = Object.entries({ token: this.#token, session: this.sessionId, ...parameters });
    return `/api/${path}?${new URLSearchParams(entries.filter(([, value]) => value !== null))}`;
  }

  async #sendRequest(method, path, options = {}) {
    const response = await fetch(this.#buildUrl(path), {
      method,
      headers: { "Content-Type": "application/json" },
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
      ...options,
    });
    if (!response.ok) throw new HttpError(response, await response.json().catch(() => ({})));
    return response.json();
  }
}
